"""The corpus's labels and the benchmark's counting, apart from any judge's merits."""

from dataclasses import replace

import pytest
import torch

from kernel_bugs import Trial, trials
from kernel_corpus import PROBLEMS
from kernel_corpus.labels import doubts

SUM = next(problem for problem in PROBLEMS if problem.name == "sum")
SOUND, BUG = SUM.kernels[0], next(k for k in SUM.kernels if k.name == "last_tile_dropped")


@pytest.fixture(autouse=True)
def one_thread():
    """On tiles this small, torch's threads only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem.name)
def test_labels_hold_against_float64(problem):
    # The coarsest dtype hides the most. `kernel_bugs.py --labels` checks all three.
    inputs = problem.inputs(torch.bfloat16, 0)
    assert list(doubts(problem, torch.bfloat16, inputs)) == []


def test_false_labels_are_doubted():
    mislabelled = replace(SUM, kernels=[replace(BUG, twin=None), SOUND.bug("misspelt_fault")])
    first, second = doubts(mislabelled, torch.float16, SUM.inputs(torch.float16, 0))
    assert first.startswith("last_tile_dropped: sound, but")
    assert second == "misspelt_fault: a bug that changes next to nothing"


def test_each_judge_is_really_asked():
    exact = replace(SOUND, run=lambda x: x.double().sum(-1).float())
    right, wrong = trials(replace(SUM, kernels=[exact, BUG]), torch.float32, 0)
    assert (right.message, right.is_close, right.within_twice) == ("", True, True)
    assert wrong.fails("xref") and not wrong.is_close and not wrong.within_twice


@pytest.mark.parametrize(
    ("kernel", "message", "mistake"),
    [
        (SOUND, "", None),
        (SOUND, "sum: wrong", "accused"),
        (BUG, "", "missed"),
        (BUG, "sum: xref cannot tell", "cannot tell"),
        (BUG, "sum: wrong\n  Pattern dropped_tile: ...", None),
        (BUG, "sum: wrong\n  Pattern tail_block: ...", None),
        (BUG, "sum: wrong\n  Pattern tf32: ...", "false cause"),
    ],
)
def test_mistakes_are_told_apart(kernel, message, mistake):
    assert Trial(SUM, kernel, torch.float32, 0, message, True, True).mistake == mistake
