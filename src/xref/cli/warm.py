"""`xref warm`."""

import contextlib
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from xref.base import config
from xref.base.backports import StrEnum
from xref.cli import options
from xref.cli.options import takes
from xref.cli.output import complain, print_json
from xref.errors import XrefError
from xref.runtime.warm import client, staleness

_LONGEST_ADDRESS = 100  # of a Unix socket, on any system
# As with -P, which Python 3.10 lacks, a user's numpy.py must not be taken for NumPy.
_DAEMON = "import sys; sys.path[:] = filter(None, sys.path); import xref.cli.daemon as d; d.main()"


class Action(StrEnum):
    START = "start"
    STOP = "stop"
    STATUS = "status"


def warm(
    action: Annotated[Action, typer.Argument(help="start, stop or status.")],
    refs: options.Refs = None,
    idle: Annotated[str, takes("30m", "Exit after so long without a command.")] = "30m",
    as_json: options.Json = False,
) -> None:
    """Keep the frameworks loaded, so that the next commands answer at once.

    \b
    xref warm start --refs torch,tf --idle 2h
    xref warm stop
    """
    if action is Action.START:
        _start(options.parse_duration(idle), refs)
    elif action is Action.STOP and os.path.exists(client.folder()):
        _check_folder()
        client.kill()
        Path(client.address()).unlink(missing_ok=True)
    status = client.ask({"do": "status"}) or {"running": False}
    if as_json:
        print_json({"schema": 1, **status})
    elif isinstance(names := status.get("references"), list):
        kept = ", ".join(names) or ("xref alone" if status["ready"] else "starting")
        print(f"Warm: {kept} (process {status['pid']}).")
    else:
        print("No warm workers are running.")
    raise typer.Exit(int(action is not Action.STOP and not status["running"]))


def mention_once() -> None:
    marker = config.cache_folder() / "warm-mentioned"
    if sys.stderr.isatty() and not os.path.exists(client.address()):
        with contextlib.suppress(OSError):
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch(exist_ok=False)
            complain("after `xref warm start`, such a command answers at once. This is said once.")


def _check_folder() -> None:
    if not client.is_private(client.folder()):
        raise XrefError(f"{client.folder()} is not a folder that only you can enter")


def _start(idle_seconds: float, refs: str | None) -> None:
    options.references_in(refs)
    if len(os.fsencode(client.address())) > _LONGEST_ADDRESS:
        raise XrefError(f"{client.folder()} is too long a path for a socket; set XDG_RUNTIME_DIR")
    Path(client.folder()).mkdir(0o700, exist_ok=True)
    _check_folder()
    client.kill()  # one that runs already may have other settings
    staleness.make_bytecode_folders()
    settings = config.active()
    flags = [f"--plugin={plugin}" for plugin in settings.plugins]
    flags += [f"--config={settings.path}" if settings.path else "--no-config"]
    flags += [f"--refs={refs}"] * bool(refs)
    daemon = subprocess.Popen(
        [sys.executable, "-c", _DAEMON, str(idle_seconds), *flags],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    # On a busy machine an import can hold up all its threads for seconds, which is no hang.
    status = partial(client.ask, {"do": "status"}, is_starting=True)
    while not (status() or {}).get("ready") and daemon.poll() is None:
        time.sleep(0.1)
