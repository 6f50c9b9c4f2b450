"""Writing a report whole or not at all, and never over a file of the user's."""

import os
from pathlib import Path

from xref.errors import XrefError


def check_writable(path: Path, replacing: bool | str) -> None:
    """`replacing` is True for any file, or the mark near the top of one that xref wrote before."""
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)) or path.is_dir():
        raise XrefError(f"cannot write {path}: not a file in a folder that can be written")
    if replacing is not True and path.is_file() and path.stat().st_size:
        with path.open(errors="replace") as existing:
            if not (replacing and replacing in existing.read(500)):
                raise XrefError(f"{path} exists already; pass --force to replace it")


def write_text(path: Path, text: str, replacing: bool | str) -> None:
    scratch = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        check_writable(path, replacing)
        if path.exists() and not path.is_file():  # a device or a pipe must stay one
            path.write_text(text, encoding="utf-8", errors="backslashreplace")
            return
        try:
            scratch.write_text(text, encoding="utf-8", errors="backslashreplace")
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise XrefError(f"cannot write {path}: {error.strerror}") from None
