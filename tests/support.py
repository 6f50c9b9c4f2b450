"""Small tools that several test modules share."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from importlib.metadata import version

import numpy as np
import psutil
import pytest
from packaging.version import Version

import preloaded
from xref.engine import checked, materialise
from xref.judge import Judge
from xref.ops import catalogue
from xref.oracle import expect
from xref.records.case import Case, Input
from xref.spec.cases import generate

OPERATORS = list(catalogue.operators().values())


def sampled(items, step):
    """The first and every so many after it, or all of them under `make test-full`."""
    return list(items)[:: 1 if os.environ.get("XREF_FULL_TESTS") else step]


def for_each(operators):
    """Parametrises over operators, so that `-k family` and `-k name` both select."""
    return pytest.mark.parametrize(
        "op", operators, ids=lambda op: f"{catalogue.family_of(op)}-{op.name}"
    )


def is_older(package, than):
    return Version(version(package)) < Version(than)


def literal(values, dtype="float32"):
    flat = np.array(values, object)
    return Input(flat.shape, dtype, values=tuple(flat.ravel()))


def case(op, *inputs, **attrs):
    return checked(Case(op, tuple(inputs), attrs))


def judge_of(made):
    return Judge(expect(materialise(made)))


def small_cases(op, dtype, sorts=None, most_elements=1000):
    for made in generate(op, dtype):
        small = sum(tensor.size for tensor in made.case.tensors()) <= most_elements
        if small and (sorts is None or made.sort in sorts):
            yield made


def exact(op, *arrays, **attrs):
    """xref's exact answer on NumPy arrays: one array, or a list of several."""

    def argument(given):
        if isinstance(given, list):
            return tuple(map(argument, given))
        array = None if given is None else np.asarray(given)
        return None if given is None else Input(array.shape, array.dtype.name, array=array)

    outputs = expect(materialise(case(op, *map(argument, arrays), **attrs))).outputs
    return outputs[0].array if len(outputs) == 1 else [output.array for output in outputs]


def xref(*arguments, **options):
    """Runs the command line in a process of its own."""
    if set(options) <= {"cwd"} and preloaded.is_as_good_as_new():
        return preloaded.command(list(map(str, arguments)), **options)
    command = [sys.executable, "-m", "xref", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def trail(result, name):
    return [(attempt.route, attempt.status) for attempt in result.references[name].attempts]


def wrong_in(result):
    assert not any(standing.adapter_errors for standing in result.references.values())
    return {
        name
        for name, standing in result.references.items()
        if any(attempt.status == "wrong" for attempt in standing.attempts)
    }


def interruptible():
    """For `preexec_fn`: what a shell starts in the background or under nohup ignores signals."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def eventually(holds, seconds=30):
    deadline = time.monotonic() + seconds
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.02)
    return holds()


def still_alive(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    eventually(lambda: not any(map(is_alive, processes)))
    return list(filter(is_alive, processes))
