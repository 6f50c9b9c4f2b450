"""Starts a fork server: `python boot.py CHANNEL_FD LIFELINE_FD PLAN`.

xref and the adapter are loaded by location, so the interpreter need not have them installed, and
the host's other packages stay out of its import path.
"""

import importlib
import importlib.util
import json
import os
import resource
import stat
import sys
from importlib.machinery import ModuleSpec


class _ByLocation:
    def __init__(self, locations: "dict[str, str]") -> None:
        self._locations = locations

    def find_spec(self, name: str, *_: object) -> "ModuleSpec | None":
        file = self._locations.get(name)
        return importlib.util.spec_from_file_location(name, file) if file else None


def main() -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("a worker needs Python 3.10 or later")
    channel, lifeline, plan = map(json.loads, sys.argv[1:])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(here)]
    package = os.path.dirname(os.path.dirname(here))
    locations = {**plan["locations"], "xref": os.path.join(package, "__init__.py")}
    # xref's packages must be the host's. Of any other, the interpreter's own copy is the one meant.
    ours = {name: file for name, file in locations.items() if name.startswith("xref")}
    sys.meta_path[:] = [_ByLocation(ours), *sys.meta_path, _ByLocation(locations)]
    # A plugin's library may lie beside it, unless anyone could have put a module there.
    folders = (os.path.dirname(file) for name, file in ours.items() if "xref_plugin_" in name)
    sys.path += [folder for folder in folders if not os.stat(folder).st_mode & stat.S_IWOTH]
    importlib.import_module("xref.runtime.worker.lifeline").die_with_host(lifeline)
    forks = importlib.import_module("xref.runtime.worker.forks")
    forks.serve(channel, plan["server"], plan["imports"], plan["has_user_code"])


if __name__ == "__main__":
    main()
