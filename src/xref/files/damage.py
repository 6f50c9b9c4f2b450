"""What goes wrong in reading a file, as one line that names it."""

import json
import lzma
import pickle
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from xref.base.backports import tomllib
from xref.errors import XrefError

# What the libraries that parse or unpack a file raise when it is damaged.
DAMAGE = (
    ArithmeticError,
    EOFError,
    LookupError,
    MemoryError,
    RuntimeError,  # an encrypted member, an unknown compression, or endless nesting
    SyntaxError,
    TypeError,
    ValueError,
    lzma.LZMAError,
    pickle.UnpicklingError,
    struct.error,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    try:
        yield
    except (OSError, *DAMAGE) as error:
        raise XrefError(f"{path}: {reason_of(error)}") from None


def reason_of(error: BaseException) -> str:
    if isinstance(error, json.JSONDecodeError | tomllib.TOMLDecodeError):
        return f"not valid {type(error).__name__[:4]}: {error}"
    return (isinstance(error, OSError) and error.strerror) or first_line(error)


def first_line(error: BaseException) -> str:
    return (str(error).strip() or repr(error)).splitlines()[0][:300]
