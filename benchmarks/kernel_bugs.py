"""Judges the corpus's sound and faulty kernels with xref and with two rules in common use.

    python benchmarks/kernel_bugs.py --seeds 20

`assert_close` compares with the rounded float64 answer at torch's default tolerances.
FlashAttention's rule allows twice the largest error of plain torch in the dtype. A run of which
xref cannot tell does not pass, and is counted apart from those that it calls wrong.
"""

import argparse
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

import xref
from kernel_corpus import DTYPES, PROBLEMS, QUANTISED, Kernel, Problem
from kernel_corpus.labels import doubts
from kernel_corpus.problem import as_tuple, dtype_name

XREF, CLOSE, TWICE = JUDGES = ("xref", "assert_close", "twice torch's error")
_PLACES = {"scattered", "tail_block", "bad_channel"}


@dataclass(frozen=True)
class Trial:
    problem: Problem
    kernel: Kernel
    dtype: torch.dtype
    seed: int
    message: str  # xref's, and empty if the run passes
    is_close: bool
    within_twice: bool

    @property
    def inconclusive(self) -> bool:
        return "cannot tell" in self.message.lower()

    @property
    def cause(self) -> str | None:
        found = re.search(r"^\s*Pattern (\w+):", self.message, re.MULTILINE)
        return found[1] if found and found[1] not in _PLACES else None

    def fails(self, judge: str) -> bool:
        wrong = bool(self.message) and not self.inconclusive
        return {XREF: wrong, CLOSE: not self.is_close, TWICE: not self.within_twice}[judge]

    @property
    def mistake(self) -> str | None:
        """What xref got wrong about this run."""
        if self.inconclusive:
            return "cannot tell"
        if self.kernel.sound:
            return "accused" if self.message else None
        if not self.message:
            return "missed"
        return "false cause" if self.cause and self.cause not in self.kernel.causes else None

    def __str__(self) -> str:
        return f"{self.problem.name}/{self.kernel.name}, {dtype_name(self.dtype)}, seed {self.seed}"


def xref_message(
    problem: Problem, outputs: Sequence[Tensor], inputs: Sequence[Tensor], traced: bool = False
) -> str:
    reference, attrs = (problem.reference, {}) if traced else (problem.op, problem.attrs)
    attrs = {**attrs, "out_dtype": outputs[0].dtype} if problem.has_out_dtype else attrs
    outputs, inputs = problem.typed_outputs(*outputs), problem.typed_inputs(*inputs)
    try:
        xref.assert_matches(outputs, reference, *inputs, **attrs)
    except AssertionError as failure:
        return str(failure)
    return ""


def is_close(actual: Tensor, exact: Tensor) -> bool:
    try:
        torch.testing.assert_close(actual, exact.to(actual.dtype))
    except AssertionError:
        return False
    return True


def within_twice(actual: Tensor, plain: Tensor, exact: Tensor) -> bool:
    return bool((actual - exact).abs().max() <= 2 * (plain - exact).abs().max())


def trials(problem: Problem, dtype: torch.dtype, seed: int, bugs: bool = True) -> Iterator[Trial]:
    inputs = problem.inputs(dtype, seed)
    exact, plain = problem.exact(inputs), as_tuple(problem.reference(*inputs))
    for kernel in problem.kernels:
        if dtype in kernel.dtypes and (bugs or kernel.sound):
            outputs = as_tuple(kernel.run(*inputs))
            message = xref_message(problem, outputs, inputs)
            close = all(map(is_close, outputs, exact))
            twice = all(map(within_twice, outputs, plain, exact))
            yield Trial(problem, kernel, dtype, seed, message, close, twice)


def tabulate(done: Sequence[Trial]) -> None:
    bugs = [trial for trial in done if not trial.kernel.sound]
    columns = {
        f"{dtype_name(dtype)} bugs": of_dtype
        for dtype in DTYPES
        if (of_dtype := [trial for trial in bugs if trial.dtype == dtype])
    }
    columns |= {"all bugs": bugs, "sound accused": [trial for trial in done if trial.kernel.sound]}
    rows = {"": list(columns), "runs": [len(column) for column in columns.values()]}
    for judge in JUDGES:
        rows[judge] = [sum(trial.fails(judge) for trial in column) for column in columns.values()]
    rows["xref cannot tell"] = [sum(t.inconclusive for t in column) for column in columns.values()]
    for name, cells in rows.items():
        print(f"{name:20}" + "".join(f"{cell:>15}" for cell in cells))

    named = Counter(trial.cause for trial in done if trial.cause)
    true = Counter(trial.cause for trial in done if trial.cause in trial.kernel.causes)
    share = f" ({true.total() / named.total():.1%})" if named else ""
    print(f"\nOf {named.total()} causes named, {true.total()} are true{share}.")
    for cause, count in named.most_common():
        print(f"  {cause:30}{true[cause]:5} of {count}")
    print(f"{sum(bool(trial.kernel.causes) for trial in bugs)} faulty runs have a cause to name.")


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    names = [dtype_name(dtype) for dtype in DTYPES]
    parser.add_argument("--seeds", type=int, default=1, help="for the sound kernels")
    parser.add_argument("--bug-seeds", type=int, default=1, help="for the faulty kernels")
    parser.add_argument("--dtypes", nargs="+", choices=names, default=names)
    parser.add_argument(
        "--only", nargs="+", action="extend", metavar="NAME", help="problems or operators"
    )
    parser.add_argument("--verbose", action="store_true", help="list each of xref's mistakes")
    parser.add_argument(
        "--labels", action="store_true", help="judge nothing: check the labels against float64"
    )
    return parser


def measure(problems: Sequence[Problem], options: argparse.Namespace) -> None:
    if options.only:
        if unknown := set(options.only) - {name for p in problems for name in (p.name, p.op)}:
            raise SystemExit(f"no such problem or operator: {', '.join(sorted(unknown))}")
        problems = [p for p in problems if {p.name, p.op} & set(options.only)]
    runs = [
        (problem, getattr(torch, dtype), seed)
        for problem in problems
        for dtype in options.dtypes
        for seed in range(max(options.seeds, options.bug_seeds))
    ]
    if options.labels:
        check_labels(runs)
        return
    done = []
    for problem, dtype, seed in runs:
        for trial in trials(problem, dtype, seed, bugs=seed < options.bug_seeds):
            done.append(trial)
            if options.verbose and trial.mistake:
                causes = ", ".join(sorted(trial.kernel.causes)) or "none"
                truth = "" if trial.kernel.sound else f" (true causes: {causes})"
                print(f"{trial.mistake}: {trial}{truth}\n  {trial.message}".rstrip(), flush=True)
    tabulate(done)


def check_labels(runs: Sequence[tuple[Problem, torch.dtype, int]]) -> None:
    count = 0
    for problem, dtype, seed in runs:
        for doubt in doubts(problem, dtype, problem.inputs(dtype, seed)):
            count += 1
            print(f"{problem.name}, {dtype_name(dtype)}, seed {seed}, {doubt}", flush=True)
    if count:
        raise SystemExit(f"{count} labels are in doubt.")
    print(f"Every label holds on {len(runs)} sets of inputs.")


def main() -> None:
    parser = argument_parser(__doc__)
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--held-out", action="store_true", help="only the third that is kept aside")
    part.add_argument("--all", action="store_true", help="the open part and that third")
    part.add_argument("--quantised", action="store_true", help="only the quantised kernels")
    options = parser.parse_args()
    problems = () if options.held_out else QUANTISED if options.quantised else PROBLEMS
    if options.held_out or options.all:
        from kernel_corpus.held_out import HELD_OUT

        problems += HELD_OUT
    torch.set_num_threads(1)  # on tiles this small, its threads only wait for each other
    measure(problems, options)


if __name__ == "__main__":
    main()
