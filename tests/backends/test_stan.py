import json
import os
import subprocess
import sys
from pathlib import Path

import cmdstanpy
import numpy as np
import pandas as pd
import pytest

import hdlang as hd
from hdlang_backends.stan import build
from hdlang_backends.stan.toolchain import find_cmdstan
from tests.backends.table import MODELS
from tests.helpers import EXAMPLES, assert_agree, frame, model, run_cli

GOLDEN = Path(__file__).parent / "golden"
# Other tests fit these too, so that they share their builds.
MIXED = "y ~ x + iid(g) + rw2(t)"
COUNTS = "count ~ x + iid(g); family: poisson; prior: sd[u] ~ half_normal(1)"


@pytest.mark.parametrize(("name", "text"), [("mixed", MIXED), ("counts", COUNTS)])
def test_golden_programs(name, text):
    """After a deliberate change, HDLANG_UPDATE=1 writes them anew."""
    if os.environ.get("HDLANG_UPDATE"):
        (GOLDEN / f"{name}.stan").write_text(model(text).stan_code())
    assert model(text).stan_code() == (GOLDEN / f"{name}.stan").read_text()


def test_every_program_passes_stanc_without_a_warning(cmdstan, tmp_path):
    codes = [path.read_text() for path in GOLDEN.glob("*.stan")] + [model(text).stan_code() for text, _ in MODELS]
    for code in codes + [hd.Model(path).stan_code() for path in EXAMPLES.glob("*.hd")]:
        (tmp_path / "model.stan").write_text(code)
        done = subprocess.run(
            [cmdstan.folder / "bin/stanc", "model.stan"], cwd=tmp_path, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, "")


def test_the_code_has_no_names_and_no_numbers_of_the_data():
    plain = model("y ~ x + iid(g) + rw2(t); prior: sd[total] ~ pc(1, 0.1); tree: shrink(eps, u | w, median=0.1)")
    odd = frame(3000).rename(columns={"y": "N", "x": "real", "g": "a*/b"}).replace({"a*/b": {"a": "?"}})
    text = "N ~ real + iid(`a*/b`) + rw2(z); prior: sd[total] ~ pc(7, 0.3); tree: eps | u | w; prior: coef[*] ~ flat"
    assert model(text, odd).stan_code() == plain.stan_code() == model(plain.text, frame(13)).stan_code()


@pytest.mark.parametrize("text", [MIXED, COUNTS])
def test_plain_cmdstan_runs_what_compile_writes(cmdstan, tmp_path, text):
    frame().to_csv(tmp_path / "rows.csv")
    assert run_cli("compile", text, "rows.csv", "-o", "out", cwd=tmp_path).returncode == 0
    code = (tmp_path / "out/model.stan").read_text()
    assert run_cli("compile", text, "rows.csv", cwd=tmp_path).stdout == code
    program = cmdstanpy.CmdStanModel(exe_file=build.executable(code, tmp_path))
    draws = program.sample(data=tmp_path / "out/data.json", seed=1, adapt_delta=0.95, show_progress=False)
    labels = pd.read_csv(tmp_path / "out/labels.csv", index_col="stan")["label"]
    theirs = {label: draws.draws()[..., draws.column_names.index(name)].T for name, label in labels.items()}
    assert {"coef[x]", "sd[iid(g)]", "effect[iid(g)][b]"} <= set(theirs)
    assert_agree(model(text).fit(backend="numpyro", seed=1), theirs, theirs)


def test_an_edited_program_is_never_replaced(tmp_path):
    model(MIXED).stan_export.write(tmp_path)
    model(COUNTS).stan_export.write(tmp_path)
    assert json.loads((tmp_path / "data.json").read_text()) == model(COUNTS).stan_data()
    (tmp_path / "model.stan").write_text("// mine")
    with pytest.raises(hd.DataError, match="left alone"):
        model(MIXED).stan_export.write(tmp_path)
    assert (tmp_path / "model.stan").read_text() == "// mine"


def test_other_data_compiles_nothing(cmdstan, monkeypatch):
    model(MIXED).fit(backend="stan", seed=1)
    monkeypatch.setattr(build, "_build", None)
    other = frame(3000).assign(g=np.arange(3000) % 700)
    assert model(MIXED, other).fit(backend="stan", seed=1).converged


# A build that takes two seconds, and notes that it ran.
FIT_WITH_A_QUICK_BUILD = """
import pathlib, shutil, sys, time
import hdlang
from hdlang_backends.stan import build

def copy(code, cmdstan, binary):
    pathlib.Path(f"built_{sys.argv[3]}").touch()
    time.sleep(2)
    shutil.copy(sys.argv[2], binary)

build._build = copy
assert hdlang.fit(sys.argv[1], "rows.csv", backend="stan", seed=1).converged
"""


def test_two_fits_at_once_on_an_empty_cache_build_once(cmdstan, tmp_path):
    frame().to_csv(tmp_path / "rows.csv")
    command = [
        sys.executable,
        "-c",
        FIT_WITH_A_QUICK_BUILD,
        MIXED,
        build.executable(model(MIXED).stan_code(), tmp_path),
    ]
    environment = {**os.environ, "HDLANG_CACHE": str(tmp_path / "my cache")}
    fits = [subprocess.Popen([*command, name], env=environment, cwd=tmp_path) for name in "ab"]
    assert [fit.wait() for fit in fits] == [0, 0]
    assert len(list(tmp_path.glob("built_*"))) == 1
    folder = tmp_path / "my cache/stan"
    assert len([path for path in folder.iterdir() if path.suffix != ".lock"]) == 1
    assert folder.stat().st_mode & 0o077 == 0


def fake_cmdstan(folder, version):
    folder.mkdir(parents=True)
    (folder / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n%:\n\t@echo no compiler here; false\n")
    return folder


def test_where_cmdstan_is_looked_for(tmp_path, monkeypatch):
    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "env"))
    fake_cmdstan(tmp_path / ".cmdstan/cmdstan-2.9.0", "2.9.0")
    with pytest.raises(hd.BackendError, match=r"(?s)\$CMDSTAN .*\.cmdstan.*env.*too old.*install_cmdstan"):
        model("y ~ x").fit(backend="stan")
    assert fake_cmdstan(tmp_path / "env/bin/cmdstan", "2.39.0") == find_cmdstan().folder
    assert fake_cmdstan(tmp_path / ".cmdstan/cmdstan-2.38.0", "2.38.0") == find_cmdstan().folder
    monkeypatch.setenv("CMDSTAN", str(fake_cmdstan(tmp_path / "mine", "2.37.0")))
    with pytest.raises(hd.BackendError, match=r"(?s)mine could not build.*install_cmdstan"):
        model("y ~ x").fit(backend="stan")
