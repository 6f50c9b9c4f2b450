"""Judges the problems of ScalingIntelligence/KernelBench, with each module as its own reference.

    python benchmarks/kernelbench.py CHECKOUT [--levels 1 3] [--only 1/23 3/4] [--results FILE]

Three answers are judged for each problem and dtype: PyTorch's own, zeros, and PyTorch's times 1.05.
KernelBench's own test, `allclose` with PyTorch's answer, stands beside xref's verdict.

This runs the checkout's code. Two of its problems import einops.

Sizes are the integers outside a problem's classes. Each is halved until it is no larger than a cap,
which is the largest power of two at which the forward pass stays within a budget of elements, and
the batch becomes 4. Where the model then does not run, the batch is treated like any other size, or
one size is left as it was. Layers that drop out are in eval mode, and all others are in training
mode, as in KernelBench.
"""

import argparse
import ast
import json
import multiprocessing
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import xref
from xref.errors import Inconclusive
from xref_adapters.torch_adapter.tracing.tensors import tensors_in

TOLERANCES = {"float32": 1e-4, "bfloat16": 1e-2}  # KernelBench's atol, and its rtol
CAPS = [2**power for power in range(4, 13)]
BATCH = 4
BUDGET = 2**18  # elements of the inputs, the parameters and every result
STEP_COST = 2**8  # of each operator, in elements
DROPPING = (nn.modules.dropout._DropoutNd, nn.RNNBase, nn.MultiheadAttention)
WRONG = {"zeros": torch.zeros_like, "5% too large": lambda y: (y.double() * 1.05).to(y.dtype)}
Row = dict[str, Any]


class Scaling(ast.NodeTransformer):
    def __init__(self, cap: int, batch: int | None = None, kept: int | None = None) -> None:
        self.cap, self.batch, self.kept = cap, batch, kept
        self.sizes: set[int] = set()

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        if self.batch and ast.unparse(node.targets[0]) == "batch_size":
            node.value = ast.Constant(self.batch)
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        """A size may be written as a product."""
        parts = [*ast.walk(node)]
        if all(isinstance(x, ast.BinOp | ast.operator | ast.Constant) for x in parts):
            value = eval(compile(ast.Expression(node), "", "eval"))
            return self.visit_Constant(ast.Constant(value))
        return self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        size = node.value
        if not isinstance(size, int) or size <= self.cap or size == self.kept:
            return node
        self.sizes.add(size)
        while size > self.cap:
            size //= 2
        return ast.Constant(size)


class Work(TorchDispatchMode):
    elements = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        if not operator.is_view:
            self.elements += STEP_COST + sum(x.numel() for x in tensors_in(result))
        return result


def built(path: Path, scaling: Scaling) -> tuple[nn.Module, list[Any]]:
    tree = ast.fix_missing_locations(scaling.visit(ast.parse(path.read_text())))
    problem: dict[str, Any] = {"__name__": path.stem}
    exec(compile(tree, path, "exec"), problem)
    torch.manual_seed(0)
    model = problem["Model"](*problem["get_init_inputs"]())
    for layer in model.modules():
        if isinstance(layer, DROPPING):
            layer.eval()
    return model, problem["get_inputs"]()


def scalings(path: Path, cap: int) -> Iterator[Scaling]:
    survey = Scaling(cap)
    survey.visit(ast.parse(path.read_text()))
    yield Scaling(cap, BATCH)
    yield Scaling(cap)
    yield from (Scaling(cap, BATCH, size) for size in sorted(survey.sizes) if size <= 2**10)


def work_at(path: Path, scaling: Scaling) -> int | None:
    try:
        model, inputs = built(path, scaling)
        with torch.no_grad(), Work() as work:
            model(*inputs)
    except (RuntimeError, ValueError, AssertionError):
        return None
    return work.elements + sum(x.numel() for x in [*tensors_in(inputs), *model.parameters()])


def scaling_for(path: Path) -> Scaling:
    """The largest within the budget, or else the smallest at which the model runs."""
    works: dict[Scaling, int] = {}
    for cap in CAPS:
        tried = ((scaling, work_at(path, scaling)) for scaling in scalings(path, cap))
        if found := next(((scaling, work) for scaling, work in tried if work), None):
            scaling, works[scaling] = found
            if not scaling.kept and (works[scaling] > BUDGET or not scaling.sizes):
                break
    fitting = [scaling for scaling, work in works.items() if work <= BUDGET]
    return fitting[-1] if fitting else min(works, key=works.__getitem__)


def verdict(answer: list[Any], model: nn.Module, inputs: list[Any]) -> tuple[str, str]:
    try:
        xref.assert_matches(answer, model, *inputs)
    except Inconclusive as error:
        return "cannot tell", str(error)
    except AssertionError as error:
        return "fails", str(error)
    except xref.XrefError as error:
        return "refused", str(error)
    return "passes", ""


def judge(path: Path, dtype: str, report: Any) -> None:
    """Sends what it finds as it goes, since it may run out of time."""
    warnings.simplefilter("ignore")
    scaling = scaling_for(path)
    model, inputs = built(path, scaling)
    model = model.to(getattr(torch, dtype))
    inputs = [
        x.to(getattr(torch, dtype)) if torch.is_tensor(x) and x.is_floating_point() else x
        for x in inputs
    ]
    try:
        with torch.no_grad():
            own = tensors_in(model(*inputs))
    except RuntimeError as error:
        report.send({"own": "does not run in PyTorch", "why": str(error)})
        return
    tolerance = TOLERANCES[dtype]
    answers = {"own": own, **{name: [*map(spoil, own)] for name, spoil in WRONG.items()}}
    close = [
        name
        for name in WRONG
        if all(
            torch.allclose(right, wrong, tolerance, tolerance)
            for right, wrong in zip(own, answers[name], strict=True)
        )
    ]
    report.send({"cap": scaling.cap, "allclose passes": close})
    for name, answer in answers.items():
        start = time.perf_counter()
        outcome, why = verdict(answer, model, inputs)
        details = {"why": why, "seconds": round(time.perf_counter() - start, 2)}
        report.send({name: outcome, **(details if name == "own" else {})})
        if outcome == "refused":
            return


def in_a_process(path: Path, dtype: str, seconds: float) -> Row:
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=judge, args=(path, dtype, sender))
    process.start()
    sender.close()
    row: Row = {}
    try:
        while receiver.poll(seconds):
            row.update(receiver.recv())
        return {**dict.fromkeys(("own", *WRONG), "out of time"), **row}
    except EOFError:
        return {"own": "error", **row}
    finally:
        process.kill()
        process.join()


def summarise(rows: list[Row]) -> None:
    print("\n| level | dtype | problems | with a verdict | PyTorch accused |", end="")
    print(*(f" {name} passes: xref | allclose |" for name in WRONG), sep="")
    print("| --- " * (5 + 2 * len(WRONG)) + "|")
    for level, dtype in sorted({(row["problem"].partition("/")[0], row["dtype"]) for row in rows}):
        group = [r for r in rows if r["problem"].startswith(f"{level}/") and r["dtype"] == dtype]
        own = Counter(row["own"] for row in group)
        cells = [level, dtype, len(group), own["passes"] + own["fails"], own["fails"]]
        for name in WRONG:
            cells.append(sum(row.get(name) == "passes" for row in group))
            cells.append(sum(name in row.get("allclose passes", ()) for row in group))
        print("|", " | ".join(map(str, cells)), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--levels", nargs="+", type=int, default=[1, 3])
    parser.add_argument("--only", nargs="+", metavar="LEVEL/NUMBER")
    parser.add_argument("--dtypes", nargs="+", choices=TOLERANCES, default=[*TOLERANCES])
    parser.add_argument("--seconds", type=float, default=60, help="the limit for one verdict")
    parser.add_argument("--results", type=Path, help="JSON lines; what it holds is not run again")
    options = parser.parse_args()
    root = options.checkout / "KernelBench"
    root = root if root.is_dir() else options.checkout
    problems = {
        f"{level}/{number}": path
        for level in options.levels
        for number, path in sorted(
            (int(path.name.partition("_")[0]), path) for path in root.glob(f"level{level}/*_*.py")
        )
        if not options.only or f"{level}/{number}" in options.only
    }
    if not problems:
        parser.error(f"{options.checkout} has no such problems")
    stored = options.results and options.results.exists()
    lines = options.results.read_text().splitlines() if stored else []
    done = {(row["problem"], row["dtype"]): row for row in map(json.loads, lines)}
    torch.set_num_threads(1)  # a forked process cannot use its parent's threads
    ones = torch.ones(2, dtype=torch.bfloat16)
    xref.assert_matches(ones + 1, lambda x: x * x + x, ones)  # so that each process has the imports
    rows = []
    for problem, path in problems.items():
        for dtype in options.dtypes:
            if not (row := done.get((problem, dtype))):
                row = {"problem": problem, "dtype": dtype}
                row.update(in_a_process(path, dtype, options.seconds))
                if options.results:
                    with options.results.open("a") as results:
                        print(json.dumps(row), file=results)
            rows.append(row)
            outcomes = ", ".join(f"{name} {row[name]}" for name in ("own", *WRONG) if name in row)
            print(
                f"{problem:5} {path.stem.partition('_')[2][:36]:36} {dtype:8} {outcomes}",
                flush=True,
            )
    summarise(rows)


if __name__ == "__main__":
    main()
