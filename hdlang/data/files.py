"""Text from a file, with errors that a user can act on."""

from __future__ import annotations

from pathlib import Path

from hdlang.errors import DataError, suggestion

SEPARATORS = (",", ";", "\t", "|")


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    except FileNotFoundError:
        raise missing_file(path) from None
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    if "\0" in text:
        raise DataError(f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8').")
    return text


def missing_file(path: Path) -> DataError:
    beside = [each.name for each in path.parent.glob("*") if each.suffix == path.suffix]
    hint = suggestion(path.name, beside)
    return DataError(f"There is no file {path}.{' ' + hint if hint.startswith('Did') else ''}")
