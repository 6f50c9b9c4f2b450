"""The files that a process's answers depend on: the installation's, and the user's own."""

import contextlib
import os
import shutil
import sys
import traceback
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

_NO_FILES = ("/dev/", "/proc/", "/sys/", "/memfd:")
_opened: set[str] = set()


def site_folders() -> list[str]:
    return [path for path in sys.path if path.endswith("-packages") and os.path.isdir(path)]


def installed_files() -> list[str]:
    """xref's modules and the native libraries. For other packages, the folder that pip changes."""
    found = [*site_folders(), *filter(_is_installed, _libraries())]
    for name, file in _modules():
        if name.partition(".")[0] in ("xref", "xref_adapters"):
            found += [file, *[os.path.dirname(file)] * file.endswith("__init__.py")]  # new modules
    return found


def user_files(modules: Sequence[str] = ()) -> list[str]:
    """The modules, libraries and data from outside the installation, and the packages of `modules`.

    A library that was deleted after it was loaded is among them.
    """
    packages = {name.partition(".")[0] for name in modules} - {"xref_adapters"}
    loaded = list(_modules())
    named = {file for name, file in loaded if name.partition(".")[0] in packages}
    folders = tuple(f.removesuffix("__init__.py") for f in named if f.endswith("__init__.py"))
    used = {*(file for _, file in loaded), *_libraries(), *_opened}
    return sorted(named | {f for f in used if f.startswith(folders) or not _is_installed(f)})


@cache
def watch_user_code() -> None:
    """From now on, the files that the user's code reads, loads or runs count among its own."""
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "ctypes.dlopen", "subprocess.Popen"):
        return
    if not isinstance(arguments[0], (str, bytes, os.PathLike)):
        return
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        return
    path = os.fsdecode(arguments[0])
    if event == "subprocess.Popen":
        path = shutil.which(path) or path
    if "__pycache__" in path or path.startswith(_NO_FILES) or not os.path.isfile(path):
        return
    callers = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    if any(os.path.isabs(file) and not _is_installed(file) for file in callers):
        _opened.add(os.path.abspath(path))


def _is_installed(file: str) -> bool:
    ours = (getattr(sys.modules.get(name), "__path__", ()) for name in ("xref", "xref_adapters"))
    system = (sys.prefix, sys.base_prefix, "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/bin")
    # Where Python lies in /usr or /usr/local, the user's own libraries do too.
    folders = {*system, os.path.dirname(os.__file__)} - {"/usr", "/usr/local"}
    return "-packages/" in file or file.startswith(tuple(f"{f}/" for f in folders.union(*ours)))


def _modules() -> Iterator[tuple[str, str]]:
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and os.path.isabs(file):
            yield name, file


def _libraries() -> set[str]:
    """Every file that is mapped as code, whoever loaded it. Only Linux tells."""
    with contextlib.suppress(OSError), open("/proc/self/maps", "rb") as maps:
        rows = (line.rstrip(b"\n").split(maxsplit=5) for line in maps if b" r-x" in line)
        paths = {os.fsdecode(row[5]).removesuffix(" (deleted)") for row in rows if len(row) == 6}
        return {path for path in paths if path[0] == "/" and not path.startswith(_NO_FILES)}
    return set()
