"""What the standard library has had only since Python 3.11."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

__all__ = ["StrEnum", "no_warnings", "tomllib"]


class StrEnum(str, Enum):
    """Its members print as their values."""

    __str__ = str.__str__


@contextmanager
def no_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
