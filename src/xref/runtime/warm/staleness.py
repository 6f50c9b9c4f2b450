"""Whether warm workers would answer as cold ones do."""

import contextlib
import os
import re
from collections.abc import Mapping
from importlib.util import find_spec

import xref
from xref.runtime.warm.files import site_folders

# Any other variable may steer some library.
_OF_THE_SHELL = re.compile(
    r"_|(OLD)?PWD|SHLVL|(COLOR)?TERM.*|COLUMNS|LINES|.*COLORS?|SSH_.*|TMUX.*|STY|WINDOW.*|DISPLAY"
    r"|XDG_SESSION.*|DBUS_.*|PYTEST_.*|VSCODE_.*|M(AKE.*|FLAGS)|PS\d|HIST.*|HYPERFINE_.*|GPG_TTY"
)


def changed_variable(ours: Mapping[str, str], theirs: Mapping[str, str]) -> str | None:
    differing = {name for name, _ in ours.items() ^ theirs.items()}
    return min((name for name in differing if not _OF_THE_SHELL.fullmatch(name)), default=None)


def changed_file(existed: Mapping[str, bool], since_ns: int) -> str | None:
    for path in existed:
        try:
            if os.stat(path).st_ctime_ns >= since_ns:
                return path
        except OSError:
            if existed[path]:
                return path
    return None


def make_bytecode_folders() -> None:
    """Now, since Python's making one later would pass for a change to the folder around it."""
    ours = set(xref.__path__)
    if spec := find_spec("xref_adapters"):
        ours.update(spec.submodule_search_locations or ())
    folders = [
        parent for top in ours for parent, _, names in os.walk(top) if "__init__.py" in names
    ]
    for folder in folders + site_folders():
        with contextlib.suppress(OSError):
            os.mkdir(os.path.join(folder, "__pycache__"))
