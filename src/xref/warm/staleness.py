"""Whether warm workers would answer as cold ones do."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable, Mapping
from importlib.util import find_spec

# Any other variable may steer some library.
_OF_THE_SHELL = re.compile(
    r"_|(OLD)?PWD|SHLVL|(COLOR)?TERM.*|COLUMNS|LINES|.*COLORS?|SSH_.*|TMUX.*|STY|WINDOW.*|DISPLAY"
    r"|XDG_SESSION.*|DBUS_.*|PYTEST_.*|VSCODE_.*|M(AKE.*|FLAGS)|PS\d|HIST.*|HYPERFINE_.*|GPG_TTY"
)


def changed_variable(ours: Mapping[str, str], theirs: Mapping[str, str]) -> str | None:
    differing = {name for name, _ in ours.items() ^ theirs.items()}
    return min((name for name in differing if not _OF_THE_SHELL.fullmatch(name)), default=None)


def changed_file(paths: Iterable[str], since_ns: int) -> str | None:
    for path in paths:
        try:
            if os.stat(path).st_ctime_ns >= since_ns:
                return path
        except OSError:
            return path
    return None


def make_bytecode_folders() -> None:
    """Now, since Python's making one later would pass for a change to the folder around it."""
    ours = {os.path.dirname(os.path.dirname(__file__))}
    if spec := find_spec("xref_adapters"):
        ours.update(spec.submodule_search_locations or ())
    folders = [
        parent for top in ours for parent, _, names in os.walk(top) if "__init__.py" in names
    ]
    for folder in folders + _site_folders():
        with contextlib.suppress(OSError):
            os.mkdir(os.path.join(folder, "__pycache__"))


def _site_folders() -> list[str]:
    return [path for path in sys.path if path.endswith("-packages") and os.path.isdir(path)]


def files_in_use() -> list[str]:
    """This process's code. An installed package is stood for by the folder that pip changes."""
    installed = tuple({os.path.join(prefix, "") for prefix in (sys.prefix, sys.base_prefix)})
    found = _site_folders()
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and (name.startswith("xref") or not file.startswith(installed)):
            found += [file] * os.path.isabs(file)
            if name.startswith("xref") and file.endswith("__init__.py"):  # it may gain modules
                found.append(os.path.dirname(file))
    return [path for path in found if os.path.exists(path)]
