"""Whether someone else could have put code into a file that xref would run."""

import os
import stat
from pathlib import Path

from xref.errors import XrefError

SAFE_PATHS = "XREF_SAFE_PATHS"


def check_is_own(path: Path, what: str) -> None:
    """Raises `XrefError` if another user owns the file or a link to it, or anyone can write it."""
    if not os.path.exists(path) or _is_vouched_for(path):
        return  # whatever needs the file says that it is missing
    link, file = path.lstat(), path.stat()
    if strangers := {link.st_uid, file.st_uid} - _trusted_users():
        reason = f"another user (uid {min(strangers)}) owns it"
    elif file.st_mode & stat.S_IWOTH:
        reason = "anyone can write it"
    else:
        return
    raise XrefError(
        f"{what} is not used, as {reason}. Pass --no-config, or if you trust it, "
        f"list it or its folder in {SAFE_PATHS}"
    )


def _trusted_users() -> set[int]:
    """As for git, under sudo the user who called it counts too."""
    caller = os.environ.get("SUDO_UID", "") if os.geteuid() == 0 else ""
    return {0, os.geteuid(), *([int(caller)] if caller.isdecimal() else [])}


def _is_vouched_for(path: Path) -> bool:
    # A relative entry would vouch for whichever folder the command is run in.
    listed = filter(os.path.isabs, os.environ.get(SAFE_PATHS, "").split(os.pathsep))
    places = Path(os.path.abspath(path)), path.parent.resolve() / path.name
    return any(
        place.is_relative_to(safe)
        for entry in listed
        for safe in (entry, os.path.realpath(entry))
        for place in places
    )
