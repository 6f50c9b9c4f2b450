"""One call as an ordinary case: a folder with its inputs, and with the outputs that it gave."""

import hashlib
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from xref.base.arrays import Array
from xref.base.calls import Site
from xref.engine import materialise
from xref.files import tensors
from xref.files.output import made_for_use, scratch_folder
from xref.graph import operator_of
from xref.judge import Answer
from xref.records.case import CASE_FORMAT, Case, Input
from xref.spec.cases import each_input
from xref.spec.signature import Parameter

CASE_FILE = "case.json"
_LONGEST_NAME = 120


def actual_file(number: int) -> str:
    return f"actual_{number}.npy"


def save_call(parent: Path, site: Site, case: Case, outputs: Answer) -> Path:
    """Its name ends in a digest of what it holds, so it never replaces another call's files."""
    given = (array for _, array in materialise(case).tensors())
    files: dict[str, Array] = {}

    def in_a_file(parameter: Parameter, tensor: Input) -> Input:
        name, array = f"input_{len(files)}.npy", next(given)
        # A kernel may fail only on a transposed input, so that stays one.
        order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
        if array.flags.c_contiguous:
            order.sort()
        files[name] = array.transpose(order)
        back = None if order == sorted(order) else tuple(map(order.index, range(array.ndim)))
        return Input(files[name].shape, tensor.dtype, file=Path(name), permute=back)

    stored = each_input(operator_of(case), replace(case, seed=0), in_a_file)
    files |= {actual_file(n): x for n, x in enumerate(outputs) if x is not None}
    digest = hashlib.sha256(repr((site, stored.to_json())).encode())
    for array in files.values():
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    words = "-".join(filter(None, [site.op.rpartition("::")[2].strip("_"), site.module]))
    words = re.sub(r"[^\w.-]+", "_", words, flags=re.ASCII).lstrip(".-")
    folder = parent / f"{words[:_LONGEST_NAME]}-{digest.hexdigest()[:8]}"
    if folder.exists():
        return folder
    document = {"schema": CASE_FORMAT, **replace(stored, name=folder.name).to_json()}
    with made_for_use(parent), scratch_folder(".xref-", parent) as scratch:
        (whole := scratch / "case").mkdir()
        for name, array in files.items():
            tensors.write_npy(whole / name, array)
        (whole / CASE_FILE).write_text(json.dumps(document, indent=2, allow_nan=False) + "\n")
        whole.rename(folder)
    return folder
