"""Writing a result whole or not at all, and never over a file of the user's."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from xref.errors import XrefError

# Its standard input closes when this process ends, however that comes about.
_JANITOR = 'trap "" HUP INT TERM; read -r line; command -p rm -rf "$0"'


def check_writable(path: Path, replacing: bool | str) -> None:
    """`replacing` is True for any file, or the mark that begins one that xref wrote before."""
    with writing(path):
        if path.is_dir():
            raise XrefError(f"cannot write {path}: it is a folder")
        if path.exists() and not os.access(path, os.W_OK):
            raise XrefError(f"cannot write {path}: it is read-only")
        if _is_stream(path):
            return
        _check_folder(_behind_links(path).parent, path)
        if replacing is not True and path.exists() and path.stat().st_size:
            with path.open(errors="replace") as existing:
                if not (replacing and existing.read(len(replacing)) == replacing):
                    raise exists_already(path)


def check_can_fill(folder: Path) -> None:
    """That the folder takes new files, or else can be made."""
    with writing(folder):
        _check_folder(next(each for each in (folder, *folder.parents) if each.exists()), folder)


def exists_already(path: Path) -> XrefError:
    return XrefError(f"{path} exists already; pass --force to replace it")


def write_text(path: Path, text: str, replacing: bool | str) -> None:
    check_writable(path, replacing)
    # Half of a surrogate pair becomes the escape that JSON and Python have for it.
    data = text.encode(errors="backslashreplace")
    with writing(path):
        if _is_stream(path):
            path.write_bytes(data)
            return
        file = _behind_links(path)
        scratch = file.with_name(f".xref-{os.getpid()}")
        try:
            scratch.write_bytes(data)
            with suppress(OSError):  # there is no such file yet, or its file system has no modes
                shutil.copymode(file, scratch)
            scratch.replace(file)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def made_for_use(folder: Path) -> Iterator[None]:
    """Makes the folder, and takes back what it made if nothing comes of it."""
    with writing(folder):
        new = [each for each in (folder, *folder.parents) if not each.exists()]
        try:
            folder.mkdir(parents=True, exist_ok=True)
            yield
        except BaseException:
            for each in new:
                with suppress(OSError):
                    each.rmdir()
            raise


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns what the system refuses into one line that names the place."""
    try:
        yield
    except OSError as error:
        raise XrefError(f"cannot write {path}: {error.strerror or error}") from None


def _check_folder(folder: Path, wanted: Path) -> None:
    if not folder.is_dir():
        raise XrefError(f"cannot write {wanted}: {folder} is not a folder")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise XrefError(f"cannot write {wanted}: the folder {folder} is read-only")


def _is_stream(path: Path) -> bool:
    """A device or a pipe, which must stay one."""
    return path.exists() and not path.is_file()


def _behind_links(path: Path) -> Path:
    return Path(os.path.realpath(path)) if path.is_symlink() else path


@contextmanager
def scratch_folder(prefix: str, inside: Path | None = None) -> Iterator[Path]:
    """A temporary folder that goes even if this process is killed."""
    with tempfile.TemporaryDirectory(prefix=prefix, dir=inside, ignore_cleanup_errors=True) as made:
        folder = Path(made).absolute()
        with subprocess.Popen(
            ["/bin/sh", "-c", _JANITOR, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ):
            yield folder
