"""What goes wrong in reading a file, as one line that names it."""

import lzma
import pickle
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
    except OSError as error:
        raise XrefError(f"{path}: {error.strerror or error}") from None
    except DAMAGE as error:
        raise XrefError(f"{path}: {first_line(error)}") from None


def first_line(error: BaseException) -> str:
    return (str(error).strip() or repr(error)).splitlines()[0][:300]
