"""Isolation: what happens to one worker costs one attempt, and nothing outlives the host."""

import contextlib
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import trial_adapters
from support import case, eventually, interruptible, literal, still_alive, trail
from xref.adapter import Reference
from xref.engine import Engine
from xref.errors import XrefError
from xref.records.case import Input
from xref.runtime.pool import Limits, references_named

FAULTY = trial_adapters.reference("faulty")
(NUMPY,) = references_named(["numpy"])
X = literal([1.0, 2.0])


@pytest.fixture(scope="module")
def limited():
    with Engine(Limits(seconds=3, memory=200 * 2**20)) as engine:
        yield engine


@pytest.mark.parametrize(
    ("op", "status", "words"),
    [
        ("exp", "crash", "SIGABRT: check failed"),
        ("log", "timeout", "3 s"),
        ("tanh", "memory", "200 MiB"),
    ],
)
def test_a_lost_worker_is_replaced_and_the_rest_go_on(limited, op, status, words):
    result = limited.compare(case(op, X), [FAULTY, NUMPY])

    assert trail(result, "faulty") == [("native", status), ("composite", "ok")]
    assert words in result.references["faulty"].attempts[0].verdict.message
    assert trail(result, "numpy") == [("native", "ok")]


def test_a_form_seen_before_is_judged_on_its_new_values(limited):
    def statuses(x, y):
        result = limited.compare(case("pow", literal([x]), literal([y])), [FAULTY, NUMPY])
        return [standing.status for standing in result.references.values()]

    assert statuses(2.0, 2.0) == ["ok", "ok"]
    assert statuses(2.0, 3.0) == ["wrong", "ok"]


def test_a_form_seen_before_may_be_invalid_or_refused(limited, monkeypatch):
    def shifted(count):
        operands = literal([1], "int32"), literal([count], "int32")
        return limited.compare(case("bitwise_left_shift", *operands), [NUMPY]).references["numpy"]

    assert [shifted(count).status for count in (1, -1)] == ["ok", "accepts_invalid"]
    with monkeypatch.context() as patched:
        patched.setattr(
            "xref.engine.case_run.expect", lambda *given, **more: np.empty(2**60, np.uint8)
        )
        with pytest.raises(XrefError, match="too large"):
            shifted(2)
    assert shifted(3).outputs[0].item() == 8


def workers_of(adapter, host=None):
    """The processes that compute, as opposed to those that fork them."""
    found = []
    for server in psutil.Process(host).children():
        with contextlib.suppress(psutil.NoSuchProcess):
            if any(adapter in word for word in server.cmdline()):
                found += server.children()
    return found


@pytest.mark.parametrize(("sent", "status"), [("SIGKILL", "crash"), ("SIGSTOP", "timeout")])
def test_killing_or_hanging_real_pytorch_costs_one_attempt(sent, status):
    references = references_named(["numpy", "torch"])
    others = workers_of("torch_adapter")
    with Engine(Limits(seconds=3)) as engine:
        engine.compare(case("exp", X), references)
        (worker,) = set(workers_of("torch_adapter")) - set(others)
        worker.suspend()  # so that the signal finds it with a request outstanding
        threading.Timer(1, worker.send_signal, [getattr(signal, sent)]).start()

        result = engine.compare(case("exp", X), references)

    assert trail(result, "torch") == [("native", status), ("widen", "ok")]
    assert trail(result, "numpy") == [("native", "ok")]


def test_real_pytorch_is_stopped_at_the_memory_limit():
    large = case("multiply", Input((6000, 1), "float64"), Input((1, 6000), "float64"))
    with Engine(Limits(memory=100 * 2**20)) as engine:
        references = references_named(["torch"])
        assert engine.compare(large, references).references["torch"].status == "memory"
        assert engine.compare(case("exp", X), references).references["torch"].status == "ok"


def test_a_worker_that_died_while_idle_is_no_fault_of_the_next_case(limited):
    limited.compare(case("add", X, X), [FAULTY])
    (worker,) = limited.started([FAULTY])
    worker.process.kill()
    assert eventually(lambda: not worker.is_running)

    assert trail(limited.compare(case("add", X, X), [FAULTY]), "faulty") == [("native", "ok")]


@pytest.mark.parametrize("op", ["multiply", "divide"])
def test_an_adapters_own_mistake_is_not_blamed_on_the_framework(limited, op):
    standing = limited.compare(case(op, X, X), [FAULTY]).references["faulty"]

    assert (standing.status, standing.attempts) == ("missing", ())
    assert standing.adapter_errors


def test_a_miscalled_route_gives_way_to_the_next(limited):
    result = limited.compare(case("maximum", X, X), [FAULTY])

    assert trail(result, "faulty") == [("composite", "ok")]
    assert "no_such_keyword" in result.references["faulty"].adapter_errors[0].message


def test_with_no_right_reference_the_exact_answer_is_the_golden(limited):
    result = limited.compare(case("pow", literal([2.0]), literal([3.0])), [FAULTY])

    assert result.to_json()["best"] == {"reference": "exact"}
    assert result.golden[0].tolist() == [8.0]


@pytest.mark.parametrize(
    ("name", "words"), [("absent", "No module"), ("dies_on_import", "SIGABRT")]
)
def test_a_framework_that_does_not_import_is_unavailable(limited, name, words):
    result = limited.compare(case("exp", X), [trial_adapters.reference(name), NUMPY])

    standing = result.references[name]
    assert (standing.status, standing.attempts) == ("unavailable", ())
    assert words in standing.message
    assert "pip install some-framework" in standing.message
    assert result.best.reference == "numpy"


HOST = """
import trial_adapters
from support import still_alive, case, literal
from xref.engine import Engine
with Engine() as engine:
    faulty = [trial_adapters.reference("faulty")]
    engine.compare(case("add", literal([1.0]), literal([1.0])), faulty)
    print("ready", flush=True)
    engine.compare(case("log", literal([1.0])), faulty)
"""


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT])
def test_no_worker_outlives_its_host(sent):
    command = [sys.executable, "-c", HOST]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        command, cwd=Path(__file__).parent, preexec_fn=interruptible, **pipes
    ) as host:
        host.stdout.readline()
        (worker,) = workers_of("faulty", host.pid)
        time.sleep(0.3)
        host.send_signal(sent)

    assert not still_alive([worker])


@pytest.mark.parametrize("adapter", ["in_copies", "in_calls", "late"])
def test_an_error_that_outlives_its_call_costs_no_later_case(limited, adapter):
    reference = Reference(adapter, adapter, f"trial_adapters.sticky:{adapter}", "numpy")
    values = [1.0, -1.0, -1.0, 2.0, 3.0, -1.0, 4.0]

    results = limited.compare_each([case("abs", literal([x])) for x in values], [reference])

    statuses = [result.references[adapter].status for result in results]
    assert statuses == ["ok" if x > 0 or adapter == "late" else "unsupported" for x in values]


def test_a_plain_refusal_keeps_its_worker(limited):
    def worker_after(*shapes):
        limited.compare(case("add", *(Input(shape, "float32") for shape in shapes)), [NUMPY])
        return limited.started([NUMPY])[0].process

    assert worker_after((2,), (2,)) is worker_after((2,), (3,))
