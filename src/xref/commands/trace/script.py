"""Runs a user's script in this process, as `python` would."""

import os
import pkgutil
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from operator import attrgetter
from pathlib import Path
from typing import Any

from xref.base.graph import PLUMBING
from xref.errors import XrefError


def run_script(script: Path, arguments: Sequence[str]) -> str | None:
    """Says how it failed, if it did. Its traceback is shown, since the fault is its own."""
    sys.argv, folder = [str(script), *arguments], os.getcwd()
    sys.path.insert(0, str(script.resolve().parent))
    try:
        runpy.run_path(str(script), run_name="__main__")
    except SystemExit as ending:
        return f"{script} exited with {ending.code}" if ending.code else None
    except KeyboardInterrupt:
        return f"{script} was interrupted"
    except XrefError as error:
        return str(error)
    except Exception as error:
        frames = error.__traceback__
        while frames and _is_ours(frames.tb_frame.f_globals.get("__name__", "")):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        return f"{script} raised {type(error).__name__}"
    finally:
        os.chdir(folder)
    return None


def _is_ours(module: str) -> bool:
    return module == "runpy" or module.partition(".")[0] in PLUMBING


@contextmanager
def output_on_standard_error() -> Iterator[None]:
    """Also that of native code and of child processes."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def reference_named(target: str, script: Path) -> Callable[..., Any]:
    """It is imported as the script would import it, so that neither defines an operator twice."""
    place, _, name = target.rpartition(":")
    if place.endswith(".py"):
        if (file := Path(place).resolve()) == script.resolve():
            return lambda *args, **kw: attrgetter(name)(sys.modules["__main__"])(*args, **kw)
        if not file.is_file():
            raise XrefError(f"cannot load {target}: there is no file {place}")
        sys.path.insert(0, str(file.parent))
        place = file.stem
    sys.path += [str(script.resolve().parent), os.getcwd()]
    try:
        function: Callable[..., Any] = pkgutil.resolve_name(f"{place}:{name}" if place else name)
    except Exception as error:
        raise XrefError(f"cannot load {target}: {error}") from None
    return function
