"""`xref.toml`, or `[tool.xref]` in `pyproject.toml`: named references, plugins and defaults."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

import msgspec

from xref.base.backports import tomllib
from xref.base.ownership import check_is_own
from xref.base.validation import validated
from xref.errors import XrefError

CONFIG_FORMAT = 1
NO_CONFIG = "XREF_NO_CONFIG"
_REPOSITORY_MARKS = (".git", ".hg")


class _ConfigFile(msgspec.Struct):
    schema: int = CONFIG_FORMAT
    plugins: list[str] = []
    references: dict[str, object] = {}
    defaults: dict[str, Any] = {}


class Named(msgspec.Struct, frozen=True, rename={"imports": "import", "variables": "env"}):
    """A reference of the user's: an adapter, and where and how it runs."""

    adapter: str
    python: str | None = None
    device: str = "cpu"
    imports: tuple[str, ...] = ()
    mode: str | None = None
    variables: Mapping[str, str | int] = {}
    reduced_precision: bool = False


@dataclass(frozen=True)
class Config:
    path: Path | None = None
    plugins: tuple[Path, ...] = ()
    references: Mapping[str, Named] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    flags: tuple[tuple[str, Path], ...] = ()  # that chose it, and that a repetition needs too


_active: Config | None = None


def active() -> Config:
    """The configuration of this process, which is looked for on first use."""
    return _active or activate(find())


def activate(config: Config) -> Config:
    global _active
    _active = config
    return config


def find(path: Path | None = None, plugins: Sequence[Path] = (), search: bool = True) -> Config:
    """The file named, or else the nearest up to the repository's root, with more plugins."""
    search = search and os.environ.get(NO_CONFIG, "") in ("", "0")
    config = _read(path.absolute(), required=True) if path else _nearest() if search else Config()
    assert config
    for plugin in plugins:
        if not plugin.is_file():
            raise XrefError(f"the plugin {plugin} is not a file")
    files = dict.fromkeys([*config.plugins, *(plugin.resolve() for plugin in plugins)])
    flags = ([("--config", path)] if path else []) + [("--plugin", file) for file in plugins]
    return replace(config, plugins=tuple(files), flags=tuple(flags))


def interpreter_at(spelling: str, folder: Path) -> str:
    """A bare name stays one. Links are kept, as a virtual environment's `python` is one."""
    expanded = os.path.expanduser(spelling)
    return os.path.abspath(folder / expanded) if os.sep in expanded else expanded


def _nearest() -> Config:
    for folder in (Path.cwd(), *Path.cwd().parents):
        for path in (folder / "xref.toml", folder / "pyproject.toml"):
            if os.path.isfile(path) and (config := _read(path, path.name == "xref.toml")):
                return config
        if any(os.path.lexists(folder / mark) for mark in _REPOSITORY_MARKS):
            break
    return Config()


def _read(path: Path, required: bool) -> Config | None:
    try:
        raw = path.read_bytes()
        if not (required or b"tool.xref" in raw):  # another tool's mistakes are not ours to report
            return None
        table = tomllib.loads(raw.decode("utf-8-sig"))
        if path.name == "pyproject.toml":
            tools = table.get("tool")
            if not (isinstance(tools, dict) and "xref" in tools):
                return Config(path) if required else None
            table = tools["xref"]
        check_is_own(path, "it")
        return _config(path, validated(table, _ConfigFile, "tool.xref"))
    except OSError as error:
        raise XrefError(f"{path}: {error.strerror}") from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise XrefError(f"{path}: not valid TOML in UTF-8: {error}") from None
    except (ValueError, RecursionError) as error:
        raise XrefError(f"{path}: {error}") from None


def _config(path: Path, file: _ConfigFile) -> Config:
    if file.schema != CONFIG_FORMAT:
        raise XrefError(f"its format {file.schema} is not known to this xref")
    references = {}
    for name, entry in file.references.items():
        try:
            references[name] = _named(name, entry, path.parent)
        except XrefError as error:
            raise XrefError(f"reference {name}: {error}") from None
    plugins = [path.parent / plugin for plugin in file.plugins]
    for plugin in plugins:
        # Python would run the bytecode beside it instead.
        for code in (plugin, Path(cache_from_source(os.path.realpath(plugin)))):
            check_is_own(code, f"the plugin {code}")
    resolved = tuple(plugin.resolve() for plugin in plugins)
    return Config(path, resolved, references, file.defaults)


def own_interpreter(spelling: str, folder: Path) -> str:
    """One that a file names."""
    if os.sep in (interpreter := interpreter_at(spelling, folder)):
        check_is_own(Path(interpreter), f"the interpreter {interpreter}")
    return interpreter


def _named(name: str, entry: object, folder: Path) -> Named:
    if name == "exact" or not name or any(c in ",@/" or c.isspace() for c in name):
        raise XrefError("a name is not 'exact', and holds no space, comma, @ or /")
    entry = {"adapter": name} | entry if isinstance(entry, dict) else entry
    named = validated(entry, Named, "it")
    for variable, value in named.variables.items():
        if "=" in variable or "\0" in f"{variable}{value}":
            raise XrefError(f"env.{variable} cannot be set: it holds an = in its name, or a NUL")
    python = None if named.python is None else own_interpreter(named.python, folder)
    variables = {variable: str(value) for variable, value in named.variables.items()}
    return msgspec.structs.replace(named, python=python, variables=variables)


def cache_folder() -> Path:
    """For what xref keeps between runs to save time. Deleting any of it changes no result."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("XREF_CACHE_DIR") or Path(caches, "xref"))
