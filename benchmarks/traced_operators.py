"""Traces PyTorch's own test samples for its operators, forward and backward.

It lists the calls that are accused or not judged, and any result that the trace has changed.
It needs the package expecttest.
"""

import argparse
import warnings
from collections import Counter
from itertools import islice

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

import xref
from xref.report.trace import details, heading

# Their results are whatever the memory held.
UNDEFINED = ("empty", "new_empty", "resize")


def results_of(op, sample, dtype):
    torch.manual_seed(0)
    given = sample.input, sample.args, sample.kwargs
    first, args, kwargs = tree_map_only(torch.Tensor, copied, given)
    outputs = tensors_in(op(first, *args, **kwargs))
    leaves = [x for x in tensors_in((first, args, kwargs)) if x.requires_grad]
    floats = [y for y in outputs if y.requires_grad and y.is_floating_point()]
    if not (floats and leaves and dtype in op.supported_backward_dtypes("cpu")):
        return outputs
    upstream = [torch.randn(y.shape).to(y.dtype) for y in floats]
    return outputs + tensors_in(torch.autograd.grad(floats, leaves, upstream, allow_unused=True))


def copied(x):
    return x.detach().clone().requires_grad_(x.requires_grad)


def tensors_in(nest):
    return [x for x in tree_leaves(nest) if torch.is_tensor(x)]


def are_same(first, second):
    try:
        torch.testing.assert_close(first, second, rtol=0, atol=0, equal_nan=True)
    except AssertionError:
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--samples", type=int, default=3, help="for each operator")
    parser.add_argument("--only", default="", help="names, with commas")
    arguments = parser.parse_args()
    dtype, only = getattr(torch, arguments.dtype), [*filter(None, arguments.only.split(","))]
    warnings.simplefilter("ignore")
    totals, unjudged = Counter(), Counter()
    for op in op_db:
        if dtype not in op.supported_dtypes("cpu") or op.name.startswith(UNDEFINED):
            continue
        if only and op.name not in only:
            continue
        wants_gradients = op.supports_autograd and dtype.is_floating_point
        samples = [*islice(op.sample_inputs("cpu", dtype, requires_grad=wants_gradients), 40)]
        for sample in samples[:: -max(len(samples) // arguments.samples, 1)][: arguments.samples]:
            try:
                plain = results_of(op, sample, dtype)
            except Exception:  # it needs a GPU, or has no gradient
                continue
            with xref.trace(every_call=True) as run:
                traced = results_of(op, sample, dtype)
            totals.update(samples=1, calls=run.calls, judged=run.judged)
            if not are_same(plain, traced):
                totals["changed"] += 1
                print(f"{op.name}: its result has changed")
            for finding in run.findings:
                totals[str(finding.status)] += 1
                print(f"{op.name}: {heading(finding)}", *details(finding), sep="\n  ", flush=True)
            for (_, name, reason), calls in run.result.unjudged.items():
                unjudged[f"{name}: {reason:.150}"] += calls.total()
    for line, count in unjudged.most_common():
        print(count, line)
    print(dict(totals))


if __name__ == "__main__":
    main()
