"""The command line. Commands import the rest of xref only once their arguments are in order."""

import math
import signal
import sys
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import typer

from xref import __version__
from xref.base import config
from xref.cli import (
    audit,
    check,
    compare,
    doctor,
    fuzz,
    golden,
    ops,
    run,
    shrink,
    sweep,
    trace,
    ulp,
    warm,
)
from xref.cli.defaults import defaults_for
from xref.cli.options import flag, takes
from xref.cli.output import complain
from xref.errors import XrefError
from xref.runtime.warm import client

_OF_EVERY_COMMAND = ("--config", "--plugin")
_SLOW_SECONDS = 2.0
# `timeout` and systemd send more than one signal at once, which would cut the clearing up short.
_SECONDS_TO_CLEAR_UP = 5.0

app = typer.Typer(
    help="Can I trust this reference? Runs an operator in NumPy, PyTorch, TensorFlow and JAX, "
    "judges each against an exact answer, and says which to take the golden from.",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS: list[Callable[..., None]] = [
    *(compare.compare, run.run, golden.golden, audit.audit, check.check, fuzz.fuzz, trace.trace),
    *(sweep.sweep, sweep.report, sweep.merge, sweep.accept, shrink.shrink, ulp.ulp),
    *(ops.ops, doctor.doctor, warm.warm),
]
for command in _COMMANDS:
    app.command()(command)


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context,
    version: Annotated[bool, flag("--version", "Print the version and exit.")] = False,
    config_file: Annotated[
        Path | None, takes("FILE", "Default: the nearest xref.toml in the repository.", "--config")
    ] = None,
    no_config: Annotated[
        bool, flag("--no-config", "Read no xref.toml, and load none of its plugins.")
    ] = False,
    plugin: Annotated[list[Path] | None, takes("FILE", "A file of operators or adapters.")] = None,
) -> None:
    if version:
        print(f"xref {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())
        raise typer.Exit(2)
    if config_file and no_config:
        raise XrefError("give --config or --no-config, not both")
    settings = config.activate(config.find(config_file, plugin or (), search=not no_config))
    if settings.defaults:
        context.default_map = defaults_for(parser().commands, settings, context.invoked_subcommand)


@cache
def parser() -> Any:
    return typer.main.get_command(app)


def exit_code_of(arguments: Sequence[str]) -> int:
    try:
        code = parser().main(_shared_flags_first(arguments), "xref", standalone_mode=False)
        sys.stdout.flush()
    except XrefError as error:
        complain(str(error))
        return 2
    except typer.TyperException as error:
        complain(error.format_message())
        return 2
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except SystemExit as ending:  # the parser and the console each exit by themselves on EPIPE
        if not isinstance(ending.__context__, BrokenPipeError):
            raise
        return 141
    except MemoryError:
        complain("this machine has too little memory for that")
        return 2
    except OSError as error:  # such as a full disk, or a closed pipe
        return client.output_failed(error)
    return int(code or 0)


class _Termination:
    """A job runner's SIGTERM and a closed terminal's SIGHUP end a command as cleanly as Ctrl-C."""

    def __init__(self) -> None:
        self.exit_code: int | None = None
        self._last = -math.inf
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_DFL:  # not under nohup
                signal.signal(number, self._interrupt)

    def _interrupt(self, number: int, _: object) -> None:
        if time.monotonic() - self._last > _SECONDS_TO_CLEAR_UP:
            self.exit_code, self._last = 128 + number, time.monotonic()
            raise KeyboardInterrupt


def run_cold(arguments: Sequence[str]) -> int:
    started, termination = time.monotonic(), _Termination()
    code = exit_code_of(arguments)
    if code < 2 and time.monotonic() - started > _SLOW_SECONDS and arguments[0] in client.COMMANDS:
        warm.mention_once()
    return termination.exit_code or code


def _shared_flags_first(arguments: Sequence[str]) -> list[str]:
    """The parser wants them before the command's name, and people write them after it."""
    shared, rest, remaining = [], [], list(arguments)
    while remaining and remaining[0] != "--":
        word = remaining.pop(0)
        if word in _OF_EVERY_COMMAND and remaining:
            word += f"={remaining.pop(0)}"
        if word == "--no-config" or (word.partition("=")[0] in _OF_EVERY_COMMAND and "=" in word):
            shared.append(word)
        else:
            rest.append(word)
    return [*shared, *rest, *remaining]
