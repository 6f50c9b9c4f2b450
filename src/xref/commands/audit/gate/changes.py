"""Which scripts a change reaches: through their own text, imports, tables or definitions."""

import os
import re
import subprocess
from collections.abc import Iterator
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from xref.errors import XrefError
from xref.ttk.sheets import SUFFIXES

_DEFINITIONS = ("*_def.cpp", "aclnn*.h")
# Read as text, since parsing a whole repository would take longer than the audit.
_IMPORTS = re.compile(
    rb"""\bfrom[ \t]+[\w.]+(?=[ \t]+import\b)|\bimport[ \t]*\([^)]*|\bimport\b(?:\\\r?\n|.)*"""
    rb"""|(?:\bimport_module|__import__)\([^)]*"""
)
_FILE_NAMES = re.compile(rb"""["'/](\w+)\.py["']""")
_REGISTERS = re.compile(rb"__(input|golden|spec)__")


def repository_of(path: Path) -> Path:
    folder = path if path.is_dir() else path.parent
    failure = f"--changed-since: {path} is not in a git repository"
    return Path(_git(folder, failure, "rev-parse", "--show-toplevel").removesuffix("\n")).resolve()


class ChangedScripts:
    """Compares the working tree with the commit at which its history left `ref`'s."""

    def __init__(self, top: Path, ref: str) -> None:
        def files(*command: str) -> set[Path]:
            names = _git(top, f"git cannot list the changes in {top}", *command).split("\0")
            return {top / name for name in names if name}

        unknown = f"--changed-since: {top} has no commit {ref!r}; fetch it first"
        name = f"{ref}^{{commit}}"
        commit = _git(top, unknown, "rev-parse", "-q", "--verify", "--end-of-options", name)
        apart = f"--changed-since: {ref} and HEAD share no commit; is the clone shallow?"
        base = _git(top, apart, "merge-base", commit.strip(), "HEAD").strip()
        self._tracked = files("ls-files", "-z")
        changed = files("diff", "--name-only", "--no-renames", "--no-relative", "-z", base, "--")
        changed |= files("ls-files", "--others", "--exclude-standard", "-z")
        self._scripts = _with_importers(
            {file for file in changed if file.suffix == ".py"},
            [file for file in self._tracked if file.suffix == ".py"],
        )
        self._tables = [file for file in changed if file.suffix.lower() in SUFFIXES]
        self._definitions = [f for f in changed if any(fnmatch(f.name, p) for p in _DEFINITIONS)]
        # TTK takes a golden's input function from any script beside it, so a deleted one counts.
        self._folders = {
            file.parent
            for file in self._scripts
            if not file.exists() or _REGISTERS.search(_text(file))
        }

    def reaches(self, file: Path) -> bool:
        """Under its own name, or as the file that it links to."""
        return any(map(self._reaches, {file.parent.resolve() / file.name, file.resolve()}))

    def _reaches(self, script: Path) -> bool:
        # Of one that is ignored, or in a submodule, git cannot say that it is unchanged.
        if script in self._scripts or script not in self._tracked:
            return True
        tests = next((folder for folder in script.parents[:4] if folder.name == "tests"), None)
        return (
            any(table.parent == script.parent or tests in table.parents for table in self._tables)
            or bool(tests and any(tests.parent in file.parents for file in self._definitions))
            or (script.parent in self._folders and bool(_REGISTERS.search(_text(script))))
        )


def _with_importers(changed: set[Path], scripts: list[Path]) -> set[Path]:
    names_in = cache(lambda script: set(_imported_names(_text(script))))
    reached, pending = set(changed), list(changed)
    while pending:
        module = pending.pop()
        name = module.parent.name if module.stem == "__init__" else module.stem
        for script in scripts:
            if script in reached or name not in names_in(script):
                continue
            if _may_mean(script, name, module):
                reached.add(script)
                pending.append(script)
    return reached


def _may_mean(script: Path, name: str, module: Path) -> bool:
    """Many folders have a `golden.py`. A script means the one beside it, or names the other's."""
    beside = script.with_name(f"{name}.py")
    if beside == module or not beside.exists():
        return True
    own_folders = set(script.parts)
    words = set(re.findall(rb"\w+", _text(script)))
    telling = [os.fsencode(part) for part in module.parent.parts if part not in own_folders]
    return not telling or telling[-1] in words


def _imported_names(text: bytes) -> Iterator[str]:
    for statement in (*_IMPORTS.findall(text), *_FILE_NAMES.findall(text)):
        yield from re.findall(r"\w+", statement.decode(errors="replace"))


def _text(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError:
        return b""


def _git(folder: Path, failure: str, *command: str) -> str:
    # In a hook, git has set these for its own working folder, which may not be this one.
    environment = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_WORK_TREE")}
    try:
        ran = subprocess.run(
            ["git", "-C", folder, *command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
        )
    except OSError as error:
        raise XrefError(f"--changed-since cannot run git: {error.strerror}") from None
    if ran.returncode:
        said = os.fsdecode(ran.stderr).strip().partition("\n")[0]
        raise XrefError(failure + f" ({said})" * bool(said))
    return os.fsdecode(ran.stdout)
