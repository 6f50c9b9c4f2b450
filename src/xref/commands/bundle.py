"""Golden bundles: a case's inputs and verified outputs in a folder, with their origin."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.engine import materialise
from xref.engine.machine import describe_machine
from xref.errors import XrefError
from xref.files import tensors
from xref.files.output import check_can_fill, exists_already, made_for_use, scratch_folder
from xref.files.packing import can_pack
from xref.files.text import text_of
from xref.graph import operator_of
from xref.graph.editing import widened
from xref.numerics.rounding import convert
from xref.records.case import CASE_FORMAT, Case, Input
from xref.records.nibbles import Nibbles
from xref.records.result import EXACT, Comparison, Status, described_instabilities
from xref.spec.cases import each_input
from xref.spec.signature import Parameter
from xref.ttk import Kernel
from xref.ttk.export import OWN_FILES, TABLE, TENSOR_FILE, export

BUNDLE_FORMAT = 1
MANIFEST = "manifest.json"
_SHARED_FILE = "tensors.safetensors"
_OWN_TENSOR = re.compile(rf"(input|output|open)_\d+\.(npy|bin)|{re.escape(_SHARED_FILE)}")


class _Listed(msgspec.Struct):
    file: str


class _Manifest(msgspec.Struct):
    """The part of one that is read back."""

    inputs: list[_Listed]
    outputs: list[_Listed]
    open: list[_Listed] = []


def promoted(case: Case) -> Case:
    """The same input values in the next wider dtype."""
    arrays = (array for _, array in materialise(case).tensors())
    graph = case.graph and widened(case.graph, to_the_top=False)
    traced = iter(graph.inputs.values() if graph else ())

    def wider(parameter: Parameter, tensor: Input) -> Input:
        array = next(arrays)
        dtype = next(traced).dtype if graph else dtypes.widened(array.dtype.name)
        array = convert(array, dtype)
        return Input(array.shape, array.dtype.name, array=array)

    out_dtype = case.out_dtype
    if isinstance(out_dtype, tuple):
        out_dtype = tuple(name and dtypes.widened(name) for name in out_dtype)
    else:
        out_dtype = out_dtype and dtypes.widened(out_dtype)
    return each_input(operator_of(case), replace(case, out_dtype=out_dtype, graph=graph), wider)


def check_destination(folder: Path, overwrite: bool) -> None:
    check_can_fill(folder)
    ours = ("input_*", "output_*", "open_[0-9]*", MANIFEST, "case.json", _SHARED_FILE, *OWN_FILES)
    if not overwrite and (taken := next((f for name in ours for f in folder.glob(name)), None)):
        raise exists_already(taken)


def _earlier_tensors(folder: Path) -> list[Path]:
    """Those that the folder's manifest lists, and only under the names that xref gives."""
    try:
        manifest = msgspec.convert(json.loads(text_of(folder / MANIFEST)), _Manifest)
    except (OSError, ValueError, RecursionError):
        return []
    names = {tensor.file for tensor in manifest.inputs + manifest.outputs + manifest.open}
    return [
        file
        for file in folder.iterdir()
        if TENSOR_FILE.fullmatch(file.name)
        or (file.name in names and _OWN_TENSOR.fullmatch(file.name))
        if not file.is_dir()
    ]


def write_bundle(
    folder: Path,
    case: Case,
    result: Comparison,
    file_format: str,
    precision: str,
    kernel: Kernel | None = None,
    declared: Sequence[str | None] = (),
    nibbles: Nibbles = Nibbles.LOW_FIRST,
) -> dict[str, Any]:
    """Writes `case`'s inputs and `result`'s golden, and returns the manifest.

    Raw files come with a row for TTK, which `kernel` and `declared` are for.
    """
    assert result.best and result.golden is not None and result.expected is not None
    problem = materialise(case)
    inputs = {f"input_{n}": array for n, (_, array) in enumerate(problem.tensors())}
    outputs = {
        # A framework's choice of index width, or of a dtype that is open, is not the golden's.
        f"output_{n}": convert(array, expected.dtype.name)
        for n, (array, expected) in enumerate(zip(result.golden, result.expected, strict=True))
    }

    masks = {
        f"open_{n}": np.broadcast_to(mask, array.shape)
        for n, (array, mask) in enumerate(zip(outputs.values(), result.open_elements, strict=True))
        if mask is not None and mask.any()
    }

    def described(name: str, array: Array) -> dict[str, Any]:
        shared = file_format == "safetensors"
        place = {"file": _SHARED_FILE, "key": name} if shared else {"file": f"{name}.{file_format}"}
        place |= {"nibbles": nibbles} if file_format != "npy" and can_pack(array) else {}
        return {"shape": list(array.shape), "dtype": array.dtype.name, **place}

    source = result.references.get(result.best.reference)
    machine = describe_machine()
    manifest: dict[str, Any] = {
        "schema": BUNDLE_FORMAT,
        "case": case.to_json(),
        "reference": result.best.reference,
        "route": result.best.route,
        "why": result.best.why,
        "precision": precision,
        "max_ulp": source.attempts[-1].verdict.max_ulp if source else 0,
        "inputs": [described(name, array) for name, array in inputs.items()],
        "outputs": [
            {**described(name, array), "open_elements": 0 if mask is None else int(mask.sum())}
            for (name, array), mask in zip(outputs.items(), result.open_elements, strict=True)
        ],
        "open": [described(name, mask) for name, mask in masks.items()],
        "versions": {
            EXACT: machine["xref"],
            **{name: of_reference.version for name, of_reference in result.references.items()},
        },
        "rejected": _rejected(result),
        "machine": machine,
        **described_instabilities(case, result.instabilities),
    }
    arrays, texts = inputs | outputs, dict[str, str]()
    if (
        file_format == "bin"
        and nibbles is Nibbles.HIGH_FIRST
        and any(map(can_pack, arrays.values()))
    ):
        manifest["ttk"] = {"reason": "a row cannot say that the high nibble comes first"}
    elif file_format == "bin":
        name, golden = case.name or case.op, list(outputs.values())
        row = export(name, problem, arrays, golden, folder, precision, kernel, declared)
        manifest["ttk"], arrays, texts = row.manifest, arrays | row.arrays, row.texts
    for name, document in (("case.json", _replay(case, manifest["inputs"])), (MANIFEST, manifest)):
        texts[name] = json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
    _write_together(folder, arrays | masks, file_format, texts, nibbles)
    return manifest


def _rejected(result: Comparison) -> list[dict[str, Any]]:
    rejected: list[dict[str, Any]] = []
    for name, of_reference in result.references.items():
        failed = [attempt for attempt in of_reference.attempts if attempt.status is not Status.OK]
        rejected += [{"reference": name, **attempt.to_json()} for attempt in failed]
        if not of_reference.attempts:
            rejected.append(
                {"reference": name, "status": of_reference.status, "message": of_reference.message}
            )
    return rejected


def _replay(case: Case, files: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The case again, reading its inputs from the bundle."""
    stored = iter(files)

    def from_file(parameter: Parameter, tensor: Input) -> Input:
        entry = next(stored)
        path = Path(entry["file"])
        return Input(
            tuple(entry["shape"]),
            entry["dtype"],
            file=path,
            key=entry.get("key"),
            nibbles=entry.get("nibbles"),
        )

    replay = each_input(operator_of(case), replace(case, seed=0), from_file)
    return {"schema": CASE_FORMAT, **replay.to_json()}


def _write_together(
    folder: Path,
    arrays: dict[str, Array],
    file_format: str,
    texts: dict[str, str],
    nibbles: Nibbles,
) -> None:
    """Moves the files in only once all are written. A folder with a manifest is always whole."""
    with made_for_use(folder), scratch_folder(".xref-", folder) as scratch:
        if file_format == "safetensors":
            tensors.write_safetensors(scratch / _SHARED_FILE, arrays)
        else:
            for name, array in arrays.items():
                if file_format == "npy":
                    tensors.write_npy(scratch / f"{name}.npy", array)
                else:
                    order = nibbles if can_pack(array) else None
                    tensors.write_bin(scratch / f"{name}.bin", array, order)
        for name, text in texts.items():
            # Half of a surrogate pair becomes the escape that JSON has for it.
            (scratch / name).write_text(text, encoding="utf-8", errors="backslashreplace")
        files = sorted(scratch.iterdir(), key=lambda file: file.name == MANIFEST)
        for file in files:
            if (folder / file.name).is_dir():
                raise XrefError(f"{folder / file.name} is a folder, and cannot be replaced")
        # An earlier bundle's files would speak for the new ones, or pass for them.
        for earlier in (folder / MANIFEST, folder / TABLE, *_earlier_tensors(folder)):
            earlier.unlink(missing_ok=True)
        for file in files:
            file.replace(folder / file.name)
