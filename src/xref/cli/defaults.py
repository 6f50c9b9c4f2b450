"""The configuration's `defaults`, as the parser takes them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from xref.base.config import Config, own_interpreter
from xref.base.ownership import check_is_own
from xref.cli.output import complain
from xref.errors import XrefError, unknown

# These lift a safeguard, which takes a decision each time.
_ONLY_TYPED = ("force", "trust")


def defaults_for(
    commands: Mapping[str, Any], config: Config, invoked: str
) -> dict[str, dict[str, Any]]:
    """A flag's name sets it for every command that has it, and a command's table for that one."""
    flags = {
        name: {flag[2:]: p for p in command.params for flag in p.opts if flag.startswith("--")}
        for name, command in commands.items()
    }
    tables = {key: value for key, value in config.defaults.items() if isinstance(value, dict)}
    shared = {key: value for key, value in config.defaults.items() if key not in tables}
    chosen: dict[str, dict[str, Any]] = {name: {} for name in commands}
    try:
        for scope, table in [(None, shared), *tables.items()]:
            if scope and scope not in commands:
                raise unknown("command", scope, commands)
            names = [scope] if scope else list(commands)
            for key, value in table.items():
                flag = key.replace("_", "-")
                if not (takers := [name for name in names if flag in flags[name]]):
                    raise unknown("flag", key, {known for name in names for known in flags[name]})
                if flag in _ONLY_TYPED:
                    if value and invoked in takers:
                        complain(f"{config.path}: {flag} is ignored; only --{flag} gives it")
                    continue
                for name in takers:
                    parameter = flags[name][flag]
                    chosen[name][parameter.name] = _as_typed(value, parameter, config)
    except XrefError as error:
        raise XrefError(f"{config.path}: defaults: {error}") from None
    return chosen


def _as_typed(value: Any, parameter: Any, config: Config) -> str | list[str]:
    words = [str(item) for item in (value if isinstance(value, list) else [value])]
    if parameter.metavar in ("FILE", "DIR") and config.path:
        words = [str(config.path.parent / word) for word in words]
    elif "--python" in parameter.opts and config.path:
        words = [own_interpreter(word, config.path.parent) for word in words]
    else:
        for word in ",".join(words).split(","):
            _check_code_in(word.strip(), is_call="--call" in parameter.opts)
    return words if parameter.multiple else ",".join(words)


def _check_code_in(word: str, is_call: bool) -> None:
    """As in `tf@env/bin/python` and `torch=mine.py:f`, whose paths start at the working folder."""
    reference, _, target = word.partition("=") if is_call else (word, "", "")
    if python := reference.partition("@")[2]:
        own_interpreter(python, Path.cwd())
    if (file := target.rpartition(":")[0]).endswith(".py"):
        check_is_own(Path(file), f"the file {file}")
