"""What is asked of every adapter that does not run by default."""

import subprocess
import sys
from dataclasses import replace
from importlib.resources import files
from itertools import islice
from pathlib import Path

from support import OPERATORS, small_cases
from xref.commands.sweep.script import script_for
from xref.files.cases import read_cases
from xref.spec.sample import Sort

_FILE = Path(str(files("xref_cases") / "known_behaviour.toml"))
KNOWN = {entry.name: entry.case for entry in read_cases([_FILE])}
_DTYPES = ("float32", "int32", "complex64", "bool")
_TRIES = 8


def standing(engine, reference, case):
    return engine.compare(case, [reference]).references[reference.name]


def _is_right_natively(engine, reference, op):
    for dtype in (dtype for dtype in _DTYPES if dtype in op.dtypes):
        for made in islice(small_cases(op, dtype, [Sort.ORDINARY]), _TRIES):
            found = standing(engine, reference, made.case)
            assert not found.adapter_errors, (op.name, found.adapter_errors)
            if not found.attempts and found.message.endswith("operator"):
                return False
            if found.status == "ok" and found.attempts[0].route == "native":
                return True
    return False


def covered(engine, reference, way=None):
    """The operators that the framework's own function gets right on some ordinary case."""
    chosen = [op for op in OPERATORS if (op.derivation and op.derivation.way) == way]
    names = [op.name for op in chosen if _is_right_natively(engine, reference, op)]
    print(f"{reference.title}: {len(names)} of {len(chosen)} {way or 'forward'} operators")
    return names


def on_an_absent_device(engine, reference):
    return standing(engine, replace(reference, device="npu:7"), KNOWN["mean_int32"])


def run_script_of(engine, reference, case):
    """Runs a finding's standalone script under the framework's interpreter."""
    result = engine.compare(case, [reference])
    script = script_for(engine, reference, result, result.references[reference.name].attempts[0])
    assert script and "xref" not in script
    command = [reference.python or sys.executable, "-I", "-c", script]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)
