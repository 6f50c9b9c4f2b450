"""The runner's rules, which hold for any subject."""

from dataclasses import dataclass

import pytest

from support import case
from xref.adapter import Reference
from xref.engine import checked, materialise
from xref.engine.grouping import FindingSet
from xref.engine.subject import Recorded, verdict_on
from xref.engine.task import Task
from xref.records.case import Input
from xref.runtime.messages import Outcome, Reply
from xref.runtime.wire import Tensor


@dataclass
class Kernel:
    function: object
    title: str = "The kernel"

    def reply_to(self, task):
        try:
            return Reply(Outcome.RETURNED, tensors=[Tensor.of(self.function(*task.problem.inputs))])
        except ValueError as error:
            return Reply(Outcome.RAISED, str(error))


def adding(*inputs):
    return Task.of(materialise(checked(case("add", *(Input(*each) for each in inputs)))))


def fate(function, task):
    kernel = Kernel(function)
    verdict = verdict_on(kernel, task, kernel.reply_to(task))
    return verdict.status, verdict.kind


def adds_if(condition):
    def add(x, y):
        if not condition(x, y):
            raise ValueError("no")
        return x + y

    return add


def test_an_answer_is_judged():
    task = adding(((3,), "float32"), ((3,), "float32"))
    assert fate(lambda x, y: x + y, task) == ("ok", None)
    assert fate(lambda x, y: x - y, task)[0] == "wrong"


def test_an_invalid_case_must_be_refused():
    task = adding(((3,), "float32"), ((2,), "float32"))
    assert fate(lambda x, y: x + y, task) == ("ok", None)
    assert fate(lambda x, y: x, task) == ("accepts_invalid", "accepts_invalid")


def test_an_unspecified_dtype_excuses_no_refusal_of_a_shape():
    task = adding(((2, 3), "float32"), ((3,), "int32"))
    assert fate(adds_if(lambda x, y: x.dtype == y.dtype), task) == ("differs", "open_refusal")
    assert fate(adds_if(lambda x, y: x.shape == y.shape), task) == ("unsupported", "broadcast_rank")


@pytest.mark.parametrize(
    ("message", "kind"), [("\"add\" not implemented for 'Float'", "no_kernel"), ("no", "refusal")]
)
def test_a_recorded_refusal_is_told_by_the_adapters_patterns(message, kind):
    reply, task = Reply(Outcome.RAISED, message), adding(((2, 3), "float32"), ((3,), "float32"))
    assert verdict_on(Recorded("It", reply), task, reply).kind == kind


def test_a_plugins_faulty_pattern_fails_as_it_loads():
    with pytest.raises(Exception, match="unterminated"):
        Reference("mine", "Mine", "mine:adapter", "mine", error_patterns={"no_kernel": "("})


def test_a_group_keeps_its_first_best_example():
    groups = FindingSet()
    for example, rank, dtype in [("a", 2, "int8"), ("b", 1, "bool"), ("c", 1, "int8")]:
        groups.add("cause", example, rank, [dtype])
    (group,) = groups.values()
    assert (group.example, group.count, list(group.tags)) == ("b", 3, ["int8", "bool"])
