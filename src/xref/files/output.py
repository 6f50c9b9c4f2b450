"""Writing a report whole or not at all, and never over a file of the user's."""

import os
from pathlib import Path

from xref.errors import XrefError


def write_text(path: Path, text: str, replacing: bool | str) -> None:
    """`replacing` is True for any file, or the mark near the top of one that xref wrote before."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        if path.exists() and replacing is not True:
            with path.open(errors="replace") as existing:
                if not (replacing and replacing in existing.read(500)):
                    raise XrefError(f"{path} exists already; pass --force to replace it")
        try:
            scratch.write_text(text, encoding="utf-8")
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise XrefError(f"cannot write {path}: {error.strerror}") from None
