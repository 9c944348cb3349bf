"""Every example runs, and so does the Python in the manual."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import hdlang as hd
from tests.helpers import EXAMPLES

PAGES = [
    page
    for page in [EXAMPLES.parent / "README.md", *EXAMPLES.parent.glob("docs/*.md")]
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.hd")), ids=lambda path: path.name)
def test_an_example_converges(path):
    fit = hd.fit(path, seed=1)
    assert fit.converged
    assert fit.predict(kind="mean").notna().all(axis=None)


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_the_manual_runs(page, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(code, names)
    assert names["fit"].converged


def test_the_examples_data_are_what_their_script_makes(tmp_path):
    subprocess.run([sys.executable, EXAMPLES / "simulate.py", tmp_path], check=True)
    made = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert made
    assert made == {name: (EXAMPLES / name).read_text() for name in made}


STUDIES = sorted(path for kind in ("thesis", "talk") for path in EXAMPLES.glob(f"papers/{kind}_*.py"))


@pytest.mark.parametrize("script", STUDIES, ids=lambda path: path.stem)
def test_a_papers_study_runs_in_its_quick_mode(script, tmp_path):
    files = []
    if "patents" in script.name:
        rng, files = np.random.default_rng(0), [tmp_path / "patents.csv"]
        flags = {name: rng.integers(2, size=200) for name in ("opp", "biopharm", "ustwin", "patus", "patgsgr")}
        counts = {name: rng.integers(18, size=200) for name in ("year", "ncountry", "nclaims")}
        pd.DataFrame({"ncit": rng.negative_binomial(1, 0.4, 200), **flags, **counts}).to_csv(files[0])
    command = [sys.executable, script, *files, "--quick", "--workers", "1"]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert list((tmp_path / script.stem).glob("*.png"))
    assert "nan" not in printed
    assert re.search(r"zi_sd\[ps\(year\)\]" if files else r"\b(\d+) of \1 fits converged", printed)
