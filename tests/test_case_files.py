"""Case files, the data that they name, and the seeded values that they leave to xref."""

import hashlib
import io
import json

import numpy as np
import pytest

from support import case
from xref.base import dtypes
from xref.engine import checked, materialise
from xref.errors import XrefError
from xref.files import tensors
from xref.files.cases import read_cases
from xref.files.text import decoded
from xref.records.case import Case, Input
from xref.runtime import wire

TOML = """
[[case]]
name = "n"
op = "MulNoNan"
inputs = [
  { shape = [2], dtype = "BF16", values = ["nan", -0.0] },
  { shape = [], dtype = "bf16", fill = "-inf" },
]
"""
JSON = {
    "name": "n",
    "op": "mul_no_nan",
    "seed": 0,
    "attrs": {},
    "inputs": [
        {"shape": [2], "dtype": "bfloat16", "values": ["nan", -0.0]},
        {"shape": [], "dtype": "bfloat16", "fill": "-inf"},
    ],
}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.toml", TOML),
        ("a.json", json.dumps(JSON)),
        ("a.json", json.dumps([JSON])),
        ("a.jsonl", json.dumps(JSON) + "\n\n"),
    ],
)
def test_every_format_reads_the_same_case(tmp_path, name, text):
    (tmp_path / name).write_text(text)

    (entry,) = read_cases([tmp_path])

    assert json.dumps(checked(entry.case).to_json()) == json.dumps(JSON)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "gb18030"])
@pytest.mark.parametrize("shape", ['"2,3"', '"2x3"', '"(2, 3)"', "[2.0, 3]"])
def test_a_case_reads_the_same_however_it_is_typed_and_saved(tmp_path, encoding, shape):
    text = '[[Case]]\r\nName = " 指数 "\r\nOP = " Exp"\r\n'
    text += f'Inputs = [{{Shape = {shape}, DType = "F32"}}]'
    (tmp_path / "my cases.TOML").write_bytes(text.encode(encoding))

    (entry,) = read_cases([tmp_path])

    assert checked(entry.case) == Case("exp", (Input((2, 3), "float32"),), name="指数")


@pytest.mark.parametrize(
    ("encodings", "names"),
    [
        ("utf-8 utf-16-le utf-16-be utf-32-le gb18030", "求和 边界值 學習 等待修复\uff0c暂时忽略"),
        ("utf-8 cp1252", "café ±1"),
        ("utf-8 utf-16-le utf-32-be", "é待 x"),
    ],
)
def test_a_few_characters_are_enough_in_any_encoding(encodings, names):
    for text in (f'"{name}"' for name in names.split()):
        for encoding in encodings.split():
            assert decoded(text.encode(encoding)) == text
        for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
            assert decoded(f"\ufeff{text}".encode(encoding)) == text
            assert decoded("\ufeff".encode(encoding)) == decoded(b"") == ""


@pytest.mark.parametrize(
    "data", [b"ab\x81", b"\xef\xbb\xbf" + "求和".encode("gb18030"), "abc".encode("utf-16")[:-1]]
)
def test_bytes_that_are_no_text_or_belie_their_mark_are_refused(data):
    with pytest.raises(XrefError, match="save it as UTF-8"):
        decoded(data)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"op": "exp", "op": "log", "inputs": []}', "'op' is given twice"),
        ('{"op": "exp", "inputs": [{"shape": [], "dtype": "f64", "fill": 1e400}]}', "1e400"),
        ('{"op": "exp",}', "not valid JSON"),
    ],
)
def test_json_is_not_misread_silently(tmp_path, text, words):
    (tmp_path / "a.json").write_text(text)

    assert words in next(read_cases([tmp_path / "a.json"])).error


@pytest.mark.parametrize(
    ("tensor", "words"),
    [
        ({"shape": [2], "dtype": "f32", "vaules": [1, 2]}, "did you mean values"),
        ({"shape": [2], "dtype": "f32", "values": [1]}, "needs 2 values"),
        ({"shape": [1], "dtype": "f32", "values": [1], "fill": 1}, "one of values and fill"),
        ({"shape": [1], "dtype": "int8", "values": [300]}, "300 does not fit int8"),
        ({"shape": [1], "dtype": "int8", "fill": 1.5}, "1.5 does not fit int8"),
        ({"shape": [1], "dtype": "f16", "fill": 1e6}, "does not fit float16"),
        ({"shape": [1], "dtype": "f32", "fill": "1+2j"}, "complex value"),
        ({"shape": [-1], "dtype": "f32"}, "negative"),
        ({"shape": [2.5], "dtype": "f32"}, "list of whole numbers"),
        ({"shape": "1,024", "dtype": "f32"}, "leading zeros"),
        ({"shape": [1], "dtype": "f64", "fill": "1e400"}, "does not fit any dtype"),
        ({"shape": [1], "dtype": "int8", "range": [0, 300]}, "does not fit int8"),
        ({"shape": [1], "dtype": "f16", "range": [0, 1e6]}, "does not fit float16"),
        ({"shape": [1], "Shape": [2], "dtype": "f32"}, "given twice"),
        ({"shape": [1], "dtype": "f32", "key": "x"}, "key goes with a file"),
        ({"shape": [2], "dtype": "f32", "permute": [1]}, "permute"),
        ({"shape": [2], "dtype": "f32", "range": [2, 1]}, "low end first"),
        ({"shape": [2], "dtype": "f32", "file": "nowhere.npy"}, "No such file"),
        ({"shape": [2]}, "an input needs the field 'dtype'"),
        ({"shape": [2], "dtype": 32}, "dtype must be text, not 32"),
        ({"shape": [2], "dtype": "f32", "values": 1}, "values must be a list, not 1"),
        ({"tensors": [{"shape": [2], "dtype": "f32"}]}, "not a list"),
    ],
)
def test_a_bad_input_is_named(tensor, words):
    with pytest.raises(XrefError, match=words):
        materialise(checked(Case.from_json({"op": "exp", "inputs": [tensor]})))


def test_a_newer_format_is_refused_and_not_misread():
    with pytest.raises(XrefError, match="format 2"):
        Case.from_json({**JSON, "schema": 2})


def test_seeded_values_are_the_same_on_every_machine():
    digest = hashlib.sha256()
    for dtype in ("float32", "bfloat16", "int64", "complex128"):
        for _, array in materialise(case("add", *[Input((100,), dtype)] * 2)).tensors():
            digest.update(array.tobytes())

    assert digest.hexdigest()[:16] == "1731755a586bbeb8"


@pytest.mark.parametrize("dtype", dtypes.ALL)
@pytest.mark.parametrize("suffix", [".npy", ".bin", ".safetensors"])
def test_every_dtype_survives_every_file_format(tmp_path, dtype, suffix):
    (array,) = materialise(
        case("broadcast_to", Input((3, 2), dtype, permute=(1, 0)), shape=[2, 3])
    ).inputs
    path = tmp_path / f"x{suffix}"
    if (suffix, dtype) == (".safetensors", "complex128"):
        with pytest.raises(XrefError, match="cannot hold"):
            tensors.write_safetensors(path, {"x": array})
        return
    if suffix == ".safetensors":
        tensors.write_safetensors(path, {"x": array})
    else:
        (tensors.write_npy if suffix == ".npy" else tensors.write_bin)(path, array)

    back = tensors.read_tensor(path, (2, 3), dtype)

    assert (back.dtype, back.tobytes()) == (array.dtype, array.tobytes())


def test_a_file_of_another_size_or_dtype_or_with_objects_is_refused(tmp_path):
    np.save(tmp_path / "x.npy", np.full(4, 0.1))
    np.save(tmp_path / "objects.npy", np.array([{}]))
    with pytest.raises(XrefError, match="holds float64, not float32"):
        tensors.read_tensor(tmp_path / "x.npy", (4,), "float32")
    with pytest.raises(XrefError, match=r"shape \[4\], not \[5\]"):
        tensors.read_tensor(tmp_path / "x.npy", (5,), "float64")
    (tmp_path / "x.bin").write_bytes(bytes(12))
    with pytest.raises(XrefError, match=r"holds 12 bytes, but float32\[4\] takes 16"):
        tensors.read_tensor(tmp_path / "x.bin", (4,), "float32")
    (tmp_path / "twice.npy").write_bytes((tmp_path / "x.npy").read_bytes() * 2)
    with pytest.raises(XrefError, match="bytes follow its array"):
        tensors.read_tensor(tmp_path / "twice.npy", (4,), "float64")
    with pytest.raises(XrefError, match="pickled objects"):
        tensors.read_tensor(tmp_path / "objects.npy", (1,), "float64")


@pytest.mark.parametrize(
    "view", [lambda x: x.T, lambda x: x[::-1, ::2], lambda x: np.broadcast_to(x[0], (2, 4))]
)
def test_a_worker_receives_the_same_view(view):
    array = view(np.arange(12, dtype=np.int16).reshape(3, 4))
    stream = io.BytesIO()

    wire.send(stream.write, {}, [wire.Tensor.of(array)])
    stream.seek(0)
    (received,) = wire.receive(stream.readinto)[1]

    assert received.array().strides == array.strides
    assert np.array_equal(received.array(), array)
