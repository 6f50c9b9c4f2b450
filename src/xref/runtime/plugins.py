"""What others add to xref, by entry point or in a file. A broken plugin is left out."""

import logging
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from xref.runtime.worker.blame import describe
from xref.runtime.worker.loading import load_from

_T = TypeVar("_T")
_GROUPS = ("xref.adapters", "xref.operators")
warnings: list[str] = []  # all that this process has given


def members(kind: type[_T], files: tuple[Path, ...]) -> Iterator[tuple[str, _T]]:
    """Each thing of a kind that a plugin offers, with that plugin's name."""
    for plugin, offered in loaded(files):
        yield from ((plugin, member) for member in held_by(offered) if isinstance(member, kind))


def loaded(files: tuple[Path, ...]) -> list[tuple[str, object]]:
    """Each plugin that loads, by its entry point or file. xref's own adapters are among them."""
    return [*_installed(), *filter(None, map(_in_file, files))]


def held_by(offered: object) -> list[object]:
    """The object itself, or what a module holds, alone or in a list."""
    things = vars(offered).values() if isinstance(offered, ModuleType) else [offered]
    return [item for thing in things for item in (thing if isinstance(thing, list) else [thing])]


def warn(plugin: str, problem: str) -> None:
    warnings.append(f"the plugin {plugin} {problem}")
    logging.getLogger("xref").warning("xref: %s", warnings[-1])


@cache
def _installed() -> list[tuple[str, object]]:
    everything = entry_points()
    entries = [entry for group in _GROUPS for entry in everything.select(group=group)]
    return list(filter(None, (_loaded(entry.value, entry.load) for entry in entries)))


@cache
def _in_file(file: Path) -> tuple[str, object] | None:
    # A name of its own, so that a file called torch.py hides nothing.
    name = re.sub(r"\W", "_", f"xref_plugin_{file.stem}")
    name += f"_{zlib.crc32(bytes(file))}" * (name in sys.modules)
    return _loaded(str(file), partial(load_from, name, str(file)))


def _loaded(plugin: str, load: Callable[[], object]) -> tuple[str, object] | None:
    try:
        return plugin, load()
    except (Exception, SystemExit) as error:
        warn(plugin, f"is left out, as it does not load: {describe(error)}")
        return None
