"""The versions of Python and of the libraries that goldens run with."""

import json
import subprocess
import sys
from collections.abc import Mapping
from typing import TypeAlias

from xref import __version__
from xref.engine.golden.script import Golden
from xref.errors import XrefError

Versions: TypeAlias = Mapping[str, str]
_OPTIONAL = ("scipy", "torch", "torch_npu", "tensorflow", "jax", "en_dtypes")
_SECONDS_TO_ANSWER = 60
# From the metadata, as importing a framework takes seconds. Any Python 3 can run the first lines.
_PROBE = """
import json, sys
sys.path[:] = filter(None, sys.path)
found = {"python": "%d.%d.%d" % sys.version_info[:3]}
for name in sys.argv[1:] if sys.version_info >= (3, 10) else ():
    from importlib import metadata, util
    if util.find_spec(name):
        builds = (d for end in ("", "_cpu") for d in metadata.distributions(name=name + end))
        found[name] = next((build.version for build in builds), "unknown")
print(json.dumps(found))
"""


def versions_in(python: str | None) -> Versions:
    """Raises `XrefError` if goldens cannot run in that interpreter. None is xref's own."""
    python = python or sys.executable
    try:
        ran = subprocess.run(
            [python, "-c", _PROBE, "numpy", "ml_dtypes", *_OPTIONAL],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS_TO_ANSWER,
        )
        found = {**json.loads(ran.stdout.splitlines()[-1]), "xref": __version__}
        release = tuple(map(int, found["python"].split(".")))
    except OSError as error:
        raise XrefError(f"cannot run {python}: {error.strerror}") from None
    except (subprocess.TimeoutExpired, LookupError, TypeError, ValueError):
        raise XrefError(f"{python} does not answer as a Python interpreter") from None
    if release < (3, 10):
        raise XrefError(f"{python} is Python {found['python']}, and goldens need 3.10 or later")
    if missing := [name for name in ("numpy", "ml_dtypes") if name not in found]:
        raise XrefError(f"{python} lacks {' and '.join(missing)}, which goldens need")
    return found


def used_by(golden: Golden, versions: Versions) -> Versions:
    """Those that a golden's results may depend on."""
    libraries = {*golden.libraries, golden.package, *["torch"] * golden.harness.passes_torch}
    return {n: version for n, version in versions.items() if n in libraries or n not in _OPTIONAL}
