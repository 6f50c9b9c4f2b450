"""Whether warm workers would answer as cold ones do."""

import os
import re
import sys
from collections.abc import Iterable, Mapping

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


def files_in_use() -> list[str]:
    """This process's code. An installed package is stood for by the folder that pip changes."""
    installed = tuple({os.path.join(prefix, "") for prefix in (sys.prefix, sys.base_prefix)})
    found = [p for p in sys.path if p.endswith("-packages") and os.path.isdir(p)]
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and (name.startswith("xref") or not file.startswith(installed)):
            found += [file] * os.path.isabs(file)
            if name.startswith("xref") and file.endswith("__init__.py"):  # it may gain modules
                found.append(os.path.dirname(file))
    return [path for path in found if os.path.exists(path)]
