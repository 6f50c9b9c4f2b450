"""Dtypes of 8 bits or fewer in dumps, in other libraries' files and in bundles."""

import json
from importlib.util import find_spec

import numpy as np
import onnx
import pytest
from ml_dtypes import float4_e2m1fn, int4

import xref
from support import case, literal
from xref.base import dtypes
from xref.commands import bundle
from xref.commands.check import blame, dumps
from xref.engine import Engine, checked, materialise
from xref.errors import XrefError
from xref.files.tensors import read_tensor, stored_tensors
from xref.judge import Judge
from xref.numerics.rounding import widest
from xref.oracle import expect
from xref.records.case import Case, Input
from xref.records.nibbles import Nibbles

VALUES = [[0.5, -6, 1, 3], [2, 0, -1.5, 4]]
LOW_FIRST, HIGH_FIRST = bytes.fromhex("f152046b"), bytes.fromhex("1f2540b6")


def dumped(folder, data):
    (file := folder / "dump.bin").write_bytes(data)
    return file


def checked_dump(folder, data, nibbles=None):
    made = case("cast", literal(VALUES), dtype="float4_e2m1fn")
    judge = Judge(expect(materialise(made)))
    runs = dumps.read_runs([dumped(folder, data)], judge.expectation, nibbles=nibbles)
    return blame.check(made, judge, runs, None)


def test_the_default_order_is_onnxs():
    assert onnx.numpy_helper.from_array(np.array(VALUES, float4_e2m1fn)).raw_data == LOW_FIRST


def test_a_dump_may_be_packed_in_either_order_or_not_at_all(tmp_path):
    assert checked_dump(tmp_path, LOW_FIRST).passed
    assert checked_dump(tmp_path, HIGH_FIRST, Nibbles.HIGH_FIRST).passed
    assert checked_dump(tmp_path, np.array(VALUES, float4_e2m1fn).tobytes()).passed
    assert checked_dump(tmp_path, np.float32(VALUES).tobytes()).passed


def test_swapped_nibbles_are_named(tmp_path):
    result = checked_dump(tmp_path, HIGH_FIRST)

    assert (result.passed, result.pattern) == (False, "swapped_nibbles")


def test_swapped_nibbles_of_an_input_are_named():
    codes = np.array([1, -8, 7, 0, 2, 3], int4)

    with pytest.raises(AssertionError, match=r"swapped_nibbles[^.]*the\s+inputs"):
        xref.assert_matches(np.float32([-8, 1, 0, 7, 3, 2]), "cast", codes, dtype="float32")


@pytest.mark.parametrize(
    ("data", "shape", "words"),
    [
        (bytes(4), (7,), "an odd count of values, 7"),
        (bytes(5), (8,), r"holds 5 bytes, but int4\[8\] takes 8, or 4 if it is packed"),
        (b"\x21" * 8, (8,), "not every byte is one int4 code"),
    ],
)
def test_a_dump_that_does_not_fit_is_an_error(tmp_path, data, shape, words):
    with pytest.raises(XrefError, match=words):
        read_tensor(dumped(tmp_path, data), shape, "int4")


def test_integers_hold_packed_codes_along_the_last_axis_only(tmp_path):
    np.save(tmp_path / "words.npy", np.int32([[0x76543210], [-1]]))
    np.save(tmp_path / "columns.npy", np.zeros((1, 8), np.uint8))

    assert read_tensor(tmp_path / "words.npy", (2, 8), "int4").tolist() == [[*range(8)], [-1] * 8]
    with pytest.raises(XrefError, match="packed along its last axis"):
        read_tensor(tmp_path / "columns.npy", (2, 8), "int4")


def test_torchs_tensors_and_files(tmp_path):
    import safetensors.torch
    import torch

    pairs = torch.tensor([*LOW_FIRST], dtype=torch.uint8).view(2, 2).view(torch.float4_e2m1fn_x2)
    saved, values = {"float4_e2m1fn": pairs}, torch.tensor(VALUES)
    for name in ("float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"):
        saved[name] = torch.tensor([0.25, 4]).to(getattr(torch, name))
    safetensors.torch.save_file(saved, tmp_path / "x.safetensors")
    torch.save({**saved, "transposed": pairs.T}, tmp_path / "x.pt")

    xref.assert_matches(pairs, "cast", values, dtype="float4_e2m1fn")
    xref.assert_matches(pairs.view(torch.uint8), "cast", values, dtype="float4_e2m1fn")
    xref.assert_matches(values.T, "cast", pairs.T, dtype="float32")
    for name in ("x.safetensors", "x.pt"):
        tensors = stored_tensors(tmp_path / name)
        assert len(tensors) >= 4
        for key, array in tensors.items():
            wanted = {"float4_e2m1fn": VALUES, "transposed": np.transpose(VALUES).tolist()}
            assert widest(array).tolist() == wanted.get(key, [0.25, 4])
            assert array.dtype.name == key.replace("transposed", "float4_e2m1fn")


@pytest.mark.parametrize("file_format", ["npy", "bin", "safetensors"])
@pytest.mark.parametrize("dtype", dtypes.RARE)
def test_a_bundle_reads_back(tmp_path, dtype, file_format):
    if dtype in dtypes.OF_EN_DTYPES and not find_spec("en_dtypes"):
        pytest.skip("needs en-dtypes")
    made = case(
        "transpose", Input((3, 4), dtype), axes=[1, 0]
    )  # its output's rows hold no whole pairs
    result = Engine().compare(made, [])
    nibbles = Nibbles.HIGH_FIRST if file_format == "bin" else Nibbles.LOW_FIRST

    manifest = bundle.write_bundle(tmp_path, made, result, file_format, "output", nibbles=nibbles)

    again = checked(Case.from_json(json.loads((tmp_path / "case.json").read_text()), tmp_path))
    (given,), (output,) = manifest["inputs"], manifest["outputs"]
    golden = read_tensor(tmp_path / output["file"], (4, 3), dtype, output.get("key"))
    assert materialise(again).inputs[0].tobytes() == materialise(made).inputs[0].tobytes()
    assert golden.tobytes() == result.expected[0].tobytes()
    assert ("nibbles" in given) == (dtypes.bits_of(dtype) == 4 and file_format != "npy")
