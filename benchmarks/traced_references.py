"""Judges the kernel corpus by its torch references and by catalogue names, and compares the two.

python benchmarks/traced_references.py --verbose
"""

import time
from collections import Counter

import torch

from kernel_bugs import argument_parser, xref_message
from kernel_corpus import PROBLEMS
from kernel_corpus.held_out import HELD_OUT
from kernel_corpus.problem import as_tuple
from xref.engine import checked, materialise
from xref.oracle.memory import memory_for
from xref.records.case import Case, Input


def verdict(message: str) -> str:
    return "cannot tell" if "cannot tell" in message else "wrong" if message else "passes"


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    torch.set_num_threads(1)
    chosen = [
        p for p in PROBLEMS + HELD_OUT if not options.only or {p.name, p.op} & {*options.only}
    ]
    forgotten = materialise(checked(Case("exp", (Input((1,)),))))
    counts, seconds = Counter(), Counter()
    for problem in chosen:
        before = seconds.copy()
        for dtype in (getattr(torch, name) for name in options.dtypes):
            for seed in range(options.seeds):
                inputs = problem.inputs(dtype, seed)
                kernels = [
                    k for k in problem.kernels if dtype in k.dtypes and (k.sound or not seed)
                ]
                answers = [as_tuple(kernel.run(*inputs)) for kernel in kernels]
                messages = {}
                for traced in (False, True):
                    memory_for(forgotten)  # or the second way would reuse the first one's work
                    start = time.process_time()
                    messages[traced] = [xref_message(problem, x, inputs, traced) for x in answers]
                    seconds[traced] += time.process_time() - start
                for kernel, by_name, by_function in zip(kernels, *messages.values(), strict=True):
                    pair = verdict(by_name), verdict(by_function)
                    counts["sound" if kernel.sound else "faulty", *pair] += 1
                    if options.verbose and pair[0] != pair[1]:
                        print(f"{problem.name}/{kernel.name}, {dtype}, seed {seed}: {pair}")
                        print(f"  {by_name or by_function}", flush=True)
        if options.verbose:
            name, function = (seconds[way] - before[way] for way in (False, True))
            print(f"{problem.name}: {name:.2f} s by name, {function:.2f} s traced", flush=True)
    print(f"{'kernel':8}{'by name':14}{'by function':14}runs")
    for (label, by_name, by_function), count in sorted(counts.items()):
        print(f"{label:8}{by_name:14}{by_function:14}{count}")
    print(f"Processor time by function over that by name: {seconds[True] / seconds[False]:.2f}")


if __name__ == "__main__":
    main()
