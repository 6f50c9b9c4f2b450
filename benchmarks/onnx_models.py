"""`xref run` on the ONNX export of all-MiniLM-L6-v2, and on what ONNX Runtime's tools make of it.

    python benchmarks/onnx_models.py [FORM ...] [--refs onnxruntime] [--keep FOLDER]

It needs huggingface_hub, and downloads 113 MB. The inputs are seeded.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import onnx

SIZES = ["--dim", "batch_size=2,sequence_length=128"]


def downloaded(name):
    from huggingface_hub import hf_hub_download

    return hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx")


def in_float16(model):
    from onnxruntime.transformers.float16 import convert_float_to_float16

    return convert_float_to_float16(model, keep_io_types=True)


def fused(path):
    from onnxruntime.transformers.optimizer import optimize_model

    model = optimize_model(path, "bert", num_heads=12, hidden_size=384, opt_level=0).model
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return model


# A model, as a path or in memory, and further flags.
FORMS = {
    "float32": lambda: (downloaded("model"), []),
    "int8": lambda: (downloaded("model_quantized"), []),
    "float16": lambda: (in_float16(onnx.load(downloaded("model"))), []),
    "float32-optimize": lambda: (downloaded("model"), ["--optimize"]),
    "int8-optimize": lambda: (downloaded("model_quantized"), ["--optimize"]),
    "float32-fused": lambda: (fused(downloaded("model")), []),
    "float16-fused": lambda: (in_float16(fused(downloaded("model"))), []),
}


def measure(form, refs, folder):
    model, flags = FORMS[form]()
    if not isinstance(model, str):
        onnx.save(model, path := str(folder / f"{form}.onnx"))
        model = path
    command = [sys.executable, "-m", "xref", "run", model, *SIZES, *flags, "--refs", refs, "--json"]
    began = time.perf_counter()
    child = subprocess.Popen([*command, "--save", folder / form], stdout=subprocess.PIPE)
    result = json.loads(child.stdout.read())
    usage = os.wait4(child.pid, 0)[2]
    print(
        f"{form}: {result['judged']} of {result['calls']} nodes judged in "
        f"{time.perf_counter() - began:.0f} s, with {usage.ru_maxrss / 1024:.0f} MB in the host"
    )
    for name, each in {"onnxruntime": result, **result["references"]}.items():
        counts = Counter()
        for finding in each["findings"] + each["imprecise"]:
            counts[f"{finding['op']} {finding['status']} ({finding['kind']})"] += finding["calls"]
        for entry in each["not_judged"]:
            counts[f"{entry['op']} not judged: {entry['reason']}"] += entry["calls"]
        for what, count in counts.items():
            print(f"  {name}: {count} {what}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="*", metavar="FORM", help=", ".join(FORMS))
    parser.add_argument("--refs", default="onnxruntime")
    parser.add_argument("--keep", type=Path, help="for the models and the cases that fail")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        for form in arguments.forms or FORMS:
            measure(form, arguments.refs, folder)


if __name__ == "__main__":
    main()
