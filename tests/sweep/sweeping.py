"""What the tests of sweeps share."""

import io
import json
import os
import subprocess
import sys
from contextlib import chdir, nullcontext, redirect_stderr, redirect_stdout
from unittest.mock import patch

import preloaded
from support import interruptible
from xref import cli
from xref.base import config

SMALL = ("--ops", "sum,mean,exp,add,floor_divide", "--dtypes", "bf16,int32", "--refs", "numpy")

# A library whose faults the environment chooses.
MOODY = """
import itertools, os, sys, time
import numpy as np
from xref.adapter import Adapter, Reference, need

reference = Reference("moody", "Moody", __name__ + ":adapter", "numpy")
FAULTS, calls = os.environ.get("FAULTS", "").split(), itertools.count()
MARKUP = "</script><img src=x onerror=document.title='hit'> ]]> | `x` \\x1b[2J\\n=1+1 '\\""

if "import" in FAULTS and os.path.basename(sys.argv[0]) == "boot.py":
    raise OSError("libk.so: cannot open shared object file")

def negative(x):
    need("no_route" not in FAULTS)
    if "typo" in FAULTS:
        return undefined
    if ("scalar" in FAULTS and x.ndim == 0) or ("half" in FAULTS and x.itemsize == 2):
        return 7 - x
    if "refusal" in FAULTS:
        return x.reshape(7, 11, -1, -1)
    if "crash" in FAULTS and x.ndim == 0:
        os.abort()
    if "hang" in FAULTS and x.ndim == 0:
        time.sleep(60)
    if "markup" in FAULTS:
        float(MARKUP)
    return 7 - x if "negative" in FAULTS else -x

def positive(x):
    if "race" in FAULTS and next(calls) == 20:
        os.abort()
    if "tired" in FAULTS and next(calls) > 3 and x.size > 100:
        x.reshape(-1, -1)
    return x + 1 if "positive" in FAULTS or ("worn" in FAULTS and next(calls) > 3) else x

def exp(x):
    threads = int(os.environ.get("OMP_NUM_THREADS", 1)) if "threads" in FAULTS else 1
    y = np.exp(x.astype(float)).astype(x.dtype)
    shaky = "unsteady" in FAULTS and next(calls) % 2
    return np.nextafter(y, y * 2) if shaky or threads > 1 else y

routes = {"negative": negative, "positive": positive, "exp": exp}
adapter = Adapter("1", routes, np.asarray, np.asarray)
"""


def _preloaded_runners():
    if not preloaded.is_as_good_as_new():
        return nullcontext()
    return patch("multiprocessing.get_context", return_value=preloaded.Context())


def xref(*arguments, cwd=".", env=()):
    """Runs a command in this process, to save the imports. Runners and workers have their own."""
    with (
        chdir(cwd),
        patch.dict(os.environ, env),
        patch.object(config, "_active"),
        _preloaded_runners(),
        redirect_stdout(io.StringIO()) as output,
        redirect_stderr(io.StringIO()) as errors,
    ):
        code = cli.exit_code_of(list(map(str, arguments)))
    return subprocess.CompletedProcess(arguments, code, output.getvalue(), errors.getvalue())


def sweep(folder, *flags, **options):
    ran = xref("sweep", *flags, "--json", cwd=folder, **options)
    assert ran.returncode in (0, 1), ran.stderr
    return json.loads(ran.stdout) | {"exit": ran.returncode}


def started(folder, *flags, **options):
    command = [sys.executable, "-m", "xref", "sweep", *map(str, flags), "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=folder, preexec_fn=interruptible, **pipes, **options)


def essence(report):
    """All that two sweeps of one plan must share."""
    findings = [(f["id"], f["count"], f["ops"], f["dtypes"], f["case"]) for f in report["findings"]]
    return report["cases"], findings, report["holes"], report["errors"], report["left_out"]
