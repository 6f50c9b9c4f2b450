"""Acts when a program imports a package."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Any


@contextmanager
def once_imported(package: str, then: Callable[[], object]) -> Iterator[None]:
    """A script may set variables, such as the visible devices, before it imports its framework."""

    class Finder:
        def find_spec(self, name: str, *where: object) -> ModuleSpec | None:
            if name != package:
                return None
            place = sys.meta_path.index(self)
            try:
                del sys.meta_path[place]
                spec = find_spec(name)
            finally:
                sys.meta_path.insert(place, self)
            if spec and spec.loader:
                load = spec.loader.exec_module

                def load_and_go_on(module: Any) -> None:
                    load(module)
                    then()

                spec.loader.exec_module = load_and_go_on  # type: ignore[method-assign]
            return spec

    if package in sys.modules:
        then()
    sys.meta_path.insert(0, finder := Finder())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
