"""The corpus's labels, the benchmark's counting, and xref's verdicts on a quick part of it."""

from dataclasses import replace
from functools import cache

import pytest
import torch

from kernel_bugs import CLOSE, XREF, Trial, trials
from kernel_corpus import DTYPES, PROBLEMS, QUANTISED
from kernel_corpus.labels import doubts
from kernel_corpus.problem import dtype_name

SUM = next(problem for problem in PROBLEMS if problem.name == "sum")
SOUND, BUG = SUM.kernels[0], next(k for k in SUM.kernels if k.name == "last_tile_dropped")
QUICK = ("sdpa_gqa_causal", "matmul_ragged", "rms_norm_small", "cross_entropy_rows")


@pytest.fixture(autouse=True)
def one_thread():
    """On tiles this small, torch's threads only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("problem", PROBLEMS + QUANTISED, ids=lambda problem: problem.name)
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


@cache
def quick_trials(name, dtype):
    return list(trials(next(problem for problem in PROBLEMS if problem.name == name), dtype, 0))


@pytest.mark.parametrize("dtype", DTYPES, ids=dtype_name)
@pytest.mark.parametrize("name", QUICK)
def test_sound_kernels_pass_and_bugs_are_caught(name, dtype):
    done = quick_trials(name, dtype)

    assert {trial.kernel.sound for trial in done} == {True, False}
    assert [
        f"{trial}: {trial.message}" for trial in done if trial.kernel.sound and trial.message
    ] == []
    assert [str(trial) for trial in done if not (trial.kernel.sound or trial.fails(XREF))] == []


def test_xref_catches_more_bugs_than_assert_close():
    done = [trial for name in QUICK for dtype in DTYPES for trial in quick_trials(name, dtype)]
    bugs = [trial for trial in done if not trial.kernel.sound]

    assert sum(trial.fails(XREF) for trial in bugs) > sum(trial.fails(CLOSE) for trial in bugs)


@pytest.mark.parametrize("problem", QUANTISED, ids=lambda problem: problem.name)
def test_each_quantised_bug_is_named_and_no_sound_kernel_accused(problem):
    done = list(trials(problem, torch.bfloat16, 0))

    assert [f"{trial}: {trial.message}" for trial in done if trial.mistake] == []
    assert [str(trial) for trial in done if not (trial.kernel.sound or trial.cause)] == []
