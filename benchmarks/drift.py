"""Drift and compiled graphs on pretrained models: what is accused, and what is named.

It needs the package transformers, and downloads the models from Hugging Face.
"""

import argparse
import copy
import resource
import time

import torch
from torch import nn

import xref
from traced_models import MODELS, loaded


def summary(drift):
    gaps = [(gap, row) for row in drift.modules for gap in (row.total, row.own) if gap]
    nearest, row = max((x for x in gaps if not x[0].doubt), key=lambda x: x[0].error / x[0].limit)
    last = drift.modules[-1].total
    return (
        f"first: {drift.first and drift.first.module}; {len(drift.modules)} rows, "
        f"{len(drift.result.doubtful)} in doubt, {len(drift.result.not_followed)} not followed; "
        f"error {last.error:.1e}, predicted {last.predicted:.1e}; "
        f"at most {nearest.error / nearest.limit:.2f} of a limit, in {row.module}"
    )


def each_model(options, **settings):
    for name in options.models:
        for dtype in options.dtypes:
            model, inputs = loaded(name, getattr(torch, dtype), options.tokens, **settings)
            del inputs["labels"]
            print(f"{name} in {dtype}:", flush=True)
            yield name, model.eval(), inputs


@torch.no_grad()
def stock(options):
    """A language model's attention is PyTorch's fused one, and its reference's is written out."""
    for name, model, inputs in each_model(options):
        reference, started = copy.deepcopy(model), time.process_time()
        if name != "resnet18":
            reference.set_attn_implementation("eager")
        drift = xref.drift(model, reference=reference, **inputs)
        print(f"  {summary(drift)}; {time.process_time() - started:.0f} s of CPU time", flush=True)


@torch.no_grad()
def traced(options):
    for _, model, inputs in each_model(options):
        started = time.process_time()
        with xref.trace(drift=True) as run:
            logits = model(**inputs).logits
        print(f"  {summary(run.drift)}; {time.process_time() - started:.0f} s of CPU time")
        print(f"  the same bits: {torch.equal(logits, model(**inputs).logits)}", flush=True)


class ShortTotal(nn.Module):
    """It adds 16 products at a time to a total in bfloat16."""

    def __init__(self, layer):
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, x):
        total = self.bias.bfloat16()
        for k in range(0, x.shape[-1], 16):
            total = (
                total + (x[..., k : k + 16].float() @ self.weight[k : k + 16].float()).bfloat16()
            )
        return total.to(x.dtype)


@torch.no_grad()
def faults(options):
    """Five at once. No other module may have too large an own error."""
    options.models = ["distilgpt2"]
    for _, plain, inputs in each_model(options):
        patched = copy.deepcopy(plain)
        blocks = patched.transformer.h
        blocks[0].ln_1.eps = blocks[1].ln_2.eps = 1e-6
        blocks[2].mlp.act = nn.GELU()
        blocks[3].attn.scaling = 1.0
        blocks[4].mlp.c_proj = ShortTotal(blocks[4].mlp.c_proj)
        planted = "0.ln_1", "1.ln_2", "2.mlp.act", "4.mlp.c_proj"
        drift = xref.drift(patched, reference=plain, **inputs)
        for row in drift.modules:
            if (own := row.own) and (own.exceeds or row.module.endswith(planted)):
                word = "named" if own.exceeds else "missed"
                print(f"  {row.module}: {word}; {own.error:.1e}, where {own.limit:.1e} is allowed")


def compiled(options):
    """With a backward pass if there is `--train`."""

    def step(model, inputs):
        model.zero_grad()
        with torch.set_grad_enabled(options.train):
            logits = model(**inputs).logits
        if options.train:
            logits.float().logsumexp(-1).sum().backward()
        return [logits, *(x.grad for x in model.parameters() if options.train)]

    for _, model, inputs in each_model(options):
        torch.compiler.reset()
        model = torch.compile(model, backend=options.backend)
        plain, started = step(model, inputs), time.process_time()
        with xref.trace(drift=not options.train) as run:
            traced = step(model, inputs)
        print(f"  the same bits: {all(map(torch.equal, plain, traced))}")
        print(f"  {time.process_time() - started:.0f} s of CPU time")
        for site, tally in run.result.tallies.items():
            if site.op.startswith("compiled"):
                print(
                    f"  {site.op}, backward {site.is_backward}: {tally.statuses or tally.unjudged}"
                )
        print(run, flush=True)


def main():
    parts = {part.__name__: part for part in (stock, traced, faults, compiled)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=[*MODELS])
    parser.add_argument("--dtypes", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--train", action="store_true")
    parser.add_argument("--backend", default="inductor")
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options)
    print(f"At most {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB.")


if __name__ == "__main__":
    main()
