"""Hands a command to the warm workers. It imports little, as its start is most of the wait."""

import contextlib
import json
import os
import re
import socket
import stat
import sys
import zlib

# Quick commands that a second run, cold, cannot harm.
COMMANDS = ("check", "compare", "doctor", "golden", "ops", "run", "shrink", "ulp")
_FUNCTION = re.compile(r"(^(--reference=)?[\w.]+|\.py):[^\W\d][\w.]*$")
_SECONDS_TO_BE_HEARD = 3.0
_SECONDS_OF_SILENCE = 30.0  # one step of an exact answer can hold up the signs of life for long


def folder() -> str:
    runtime = os.environ.get("XDG_RUNTIME_DIR") or os.environ.get("TMPDIR") or "/tmp"
    return os.path.join(runtime, f"xref-{os.getuid()}")


def address() -> str:
    """Each installation of xref has its own."""
    installation = zlib.crc32(os.fsencode(f"{sys.prefix} {os.path.dirname(__file__)}"))
    return os.path.join(folder(), f"{installation:08x}")


def is_private(path: str) -> bool:
    found = os.lstat(path)
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077


def cpus() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def ask(request: dict[str, object], *, is_starting: bool = False) -> dict[str, object] | None:
    """The last reply; None if nobody listens, or dies, or falls silent."""
    try:
        if not is_private(folder()):
            return None
        with socket.socket(socket.AF_UNIX) as channel:
            channel.settimeout(_SECONDS_OF_SILENCE if is_starting else _SECONDS_TO_BE_HEARD)
            channel.connect(address())
            channel.sendall(json.dumps(request).encode() + b"\n")
            for line in channel.makefile("rb"):
                channel.settimeout(_SECONDS_OF_SILENCE)
                reply: dict[str, object] = json.loads(line)
                if "stderr" in reply:
                    print(reply["stderr"], end="", file=sys.stderr, flush=True)
                elif reply:
                    return reply
    except TimeoutError:
        kill()
    except (OSError, ValueError):
        pass
    return None


def kill() -> bool:
    """Ends the process that holds the lock, if one does. Its workers end with it."""
    import fcntl
    import signal

    with contextlib.suppress(OSError, ValueError), open(f"{address()}.lock") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            os.kill(int(lock.read()), signal.SIGKILL)
            fcntl.flock(lock, fcntl.LOCK_SH)
            return True
    return False


def run_warm(arguments: list[str]) -> int | None:
    """The exit code, or None if the command has to run cold. Nothing has been printed then."""
    # Such paths name this process's own descriptors, and a user's function may change, or
    # leave its framework's settings changed.
    personal = ("/dev/", "/proc/", "--call")
    if not (arguments and arguments[0] in COMMANDS and os.path.exists(address())):
        return None
    if "-" in arguments or any(word in argument for word in personal for argument in arguments):
        return None
    if any(_FUNCTION.search(argument) for argument in arguments):
        return None
    try:
        reply = ask(_request(arguments)) or {}
        if "code" not in reply:
            if reply.get("cold"):
                print(f"xref: running cold, as {reply['cold']}", file=sys.stderr)
            return None
        print(reply["stdout"], end="", flush=True)
    except KeyboardInterrupt:
        return 130
    except (OSError, UnicodeError) as error:
        return output_failed(error)
    return int(str(reply["code"]))


def output_failed(error: Exception) -> int:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the exit would try again
    if isinstance(error, BrokenPipeError):
        return 141
    print(f"xref: {error}", file=sys.stderr)
    return 2


def _request(arguments: list[str]) -> dict[str, object]:
    environment, terminals = dict(os.environ), [sys.stdout.isatty(), sys.stderr.isatty()]
    if any(terminals) and (columns := os.get_terminal_size(1 + terminals.index(True)).columns):
        environment.setdefault("COLUMNS", str(columns))
    os.umask(umask := os.umask(0o077))
    return {
        "do": "run",
        "arguments": arguments,
        "folder": os.getcwd(),
        "environment": environment,
        "terminals": terminals,
        "umask": umask,
        "cpus": cpus(),
    }
