"""Traces pretrained models: how many calls are judged, which are accused, and what it costs.

It needs the package transformers, and downloads the models from Hugging Face.
"""

import argparse
import copy
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import torch
from transformers import AutoModelForCausalLM, AutoModelForImageClassification, AutoTokenizer

import xref
from xref.report.trace import check_command

MODELS = {
    "distilgpt2": "distilbert/distilgpt2",
    "resnet18": "microsoft/resnet-18",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
TEXT = (Path(__file__).parents[1] / "LICENSE").read_text()


def loaded(name, dtype, tokens, **options):
    """The model, and its inputs with their labels."""
    torch.manual_seed(0)
    if name == "resnet18":
        model = AutoModelForImageClassification.from_pretrained(MODELS[name], dtype=dtype)
        images = torch.randn(2, 3, 224, 224).to(dtype)
        return model, {"pixel_values": images, "labels": torch.tensor([1, 7])}
    model = AutoModelForCausalLM.from_pretrained(MODELS[name], dtype=dtype, **options)
    ids = AutoTokenizer.from_pretrained(MODELS[name])(TEXT, return_tensors="pt").input_ids
    return model, {"input_ids": ids[:, :tokens], "labels": ids[:, :tokens]}


def step(model, inputs):
    """Inference, and then a step of training."""
    torch.manual_seed(0)
    with torch.no_grad():
        logits = model.eval()(**inputs).logits
    model.train()(**inputs).loss.backward()
    torch.optim.AdamW(model.parameters()).step()
    return [logits, *model.state_dict().values()]


def coverage(options):
    for name in options.models:
        for dtype in options.dtypes:
            model, inputs = loaded(name, getattr(torch, dtype), options.tokens)
            plain, started = step(copy.deepcopy(model), inputs), time.process_time()
            with xref.trace(every_call=options.every_call, save=options.save) as run:
                traced = step(model, inputs)
            share = 1 - sum(n.total() for n in run.result.unjudged.values()) / run.calls
            print(f"\n{name} in {dtype}: {share:.2%} can be judged,", end=" ")
            print(f"in {time.process_time() - started:.0f} s of CPU time.")
            print(f"The same bits as without the trace: {all(map(torch.equal, plain, traced))}")
            print(run, flush=True)


def softmax_without_its_tail(x, dim, half_to_float):
    powers = (x.float() - x.float().amax(dim, keepdim=True)).exp()
    return (powers / powers[..., : x.shape[dim] // 16 * 16].sum(dim, keepdim=True)).to(x.dtype)


def layer_norm_with_another_eps(x, shape, weight, bias, eps):
    mean, variance = x.float().mean(-1, keepdim=True), x.float().var(-1, False, keepdim=True)
    rstd = (variance + eps * 100).rsqrt()
    return tuple(y.to(x.dtype) for y in ((x - mean) * rstd * weight + bias, mean, rstd))


def addmm_with_a_16_bit_total(bias, a, b, *, beta=1, alpha=1):
    total = bias.bfloat16()
    for k in range(0, a.shape[1], 16):
        total = total + (a[:, k : k + 16].float() @ b[k : k + 16].float()).bfloat16()
    return total.to(a.dtype)


FAULTS = {
    "_softmax": softmax_without_its_tail,
    "native_layer_norm": layer_norm_with_another_eps,
    "addmm": addmm_with_a_16_bit_total,
}


def faults(options):
    for dtype in options.dtypes:
        model, inputs = loaded("distilgpt2", getattr(torch, dtype), 37, attn_implementation="eager")
        for op, kernel in FAULTS.items():
            with (
                tempfile.TemporaryDirectory() as folder,
                torch.library._scoped_library("aten", "IMPL") as library,
            ):
                library.impl(op, kernel, "CPU")
                with torch.no_grad(), xref.trace(save=folder) as run:
                    model(inputs["input_ids"])
                print(f"{op} in {dtype}: {run.judged} of {run.calls} calls judged")
                for found in run.findings:
                    command = [sys.executable, "-m", *" ".join(check_command(found)).split()]
                    code = subprocess.run(command, capture_output=True).returncode
                    pattern = found.answer.pattern and found.answer.pattern.name
                    print(f"  {found.op} in {found.module}: {found.status} ({pattern}),", end=" ")
                    print(f"{found.sites.total()} calls; xref check exits with {code}", flush=True)


@torch.no_grad()
def cost(options):
    def seconds(work):
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    def traced():
        with xref.trace(every_call=True) as run:
            model(inputs["input_ids"])
        run.assert_ok(strict=True)

    for dtype in options.dtypes:
        model, inputs = loaded("distilgpt2", getattr(torch, dtype), 128)
        model(inputs["input_ids"])
        own = psutil.Process().memory_info().rss
        first, *later = [seconds(traced) for _ in range(4)]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - own
        wide = copy.deepcopy(model).double()
        plain = min(seconds(lambda: wide(inputs["input_ids"])) for _ in range(5))  # noqa: B023
        print(
            f"{dtype}: {min(later):.2f} s, {min(later) / plain:.1f} times float64's {plain:.2f} s"
        )
        print(f"  The first trace, with its imports: {first:.2f} s, {first / plain:.1f} times")
        print(f"  At most {peak / 2**20:.0f} MiB beyond the model")


def main():
    parts = {part.__name__: part for part in (coverage, faults, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=[*MODELS])
    parser.add_argument("--dtypes", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--every-call", action="store_true")
    parser.add_argument("--save", help="a folder for the accused calls")
    options = parser.parse_args()
    parts[options.part](options)


if __name__ == "__main__":
    main()
