"""What the tests of sweeps share."""

import json
import subprocess
import sys

from support import interruptible, xref

SMALL = ("--ops", "sum,mean,exp,add,floor_divide", "--dtypes", "bf16,int32", "--refs", "numpy")

# A library whose faults the environment chooses.
MOODY = """
import itertools, os
import numpy as np
from xref.adapter import Adapter, Reference

reference = Reference("moody", "Moody", __name__ + ":adapter", "numpy")
FAULTS, calls = os.environ.get("FAULTS", "").split(), itertools.count()
MARKUP = "</script><img src=x onerror=document.title='hit'> ]]> | `x` \\x1b[2J\\n=1+1 '\\""

def negative(x):
    if "crash" in FAULTS and x.ndim == 0:
        os.abort()
    if "markup" in FAULTS:
        float(MARKUP)
    return 7 - x if "negative" in FAULTS else -x

def positive(x):
    return x + 1 if "positive" in FAULTS or ("worn" in FAULTS and next(calls) > 3) else x

def exp(x):
    threads = int(os.environ.get("OMP_NUM_THREADS", 1)) if "threads" in FAULTS else 1
    y = np.exp(x.astype(float)).astype(x.dtype)
    shaky = "unsteady" in FAULTS and next(calls) % 2
    return np.nextafter(y, y * 2) if shaky or threads > 1 else y

routes = {"negative": negative, "positive": positive, "exp": exp}
adapter = Adapter("1", routes, np.asarray, np.asarray)
"""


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
