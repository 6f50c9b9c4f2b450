"""Properties of every parser that xref has: what is written is read back, and nothing else crashes.

The examples are the same in every run. `XREF_FUZZ=5000` tries that many new ones for each test.
"""

import csv
import io
import json
import math
import os
import pickle
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support import case, judge_of
from torch_files import saved_tensor, torch_file
from xref.base import config, dtypes
from xref.base.arrays import numpy_dtype
from xref.cli.options import (
    parse_attributes,
    parse_duration,
    parse_shard,
    parse_size,
    parse_thread_counts,
)
from xref.cli.typed_case import typed_tensors
from xref.commands.audit import Waivers, discover
from xref.commands.check.dumps import read_runs
from xref.commands.sweep.baseline import read_baseline
from xref.commands.ulp.survey import UlpErrors, UlpSurvey, resumed, save
from xref.engine import checked, materialise
from xref.errors import XrefError
from xref.files import tensors
from xref.files.cases import read_cases
from xref.files.pickled import unpickled
from xref.records.case import Case, Input
from xref.records.literals import array_of, parse_scalar, scalars_of, spell
from xref.records.shapes import parse_shape
from xref.report.repeat import attribute_text
from xref.report.ulp import plot
from xref.runtime import wire
from xref.ttk.audit.support import support_of
from xref.ttk.cells import parse_cell
from xref.ttk.entries import entries_in
from xref.ttk.sheets import read_lines
from xref.ttk.table import KERNELS

FUZZ = int(os.environ.get("XREF_FUZZ", "0"))
seeded = settings(
    max_examples=FUZZ or 60,
    derandomize=not FUZZ,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

numbers = st.integers(-(2**70), 2**70) | st.floats()
shapes = st.lists(st.integers(0, 3), max_size=3)
atoms = st.none() | st.booleans() | numbers | st.text(max_size=5)
words = st.sampled_from(["f32", "int8", "bool", "c64", "nan", "1e999", "1+2j", "2x3", "decades"])


def nested(leaves, tuples=False):
    def containers(inner):
        lists = st.lists(inner, max_size=3)
        tables = st.dictionaries(st.text(max_size=3), inner, max_size=3)
        return lists | tables | lists.map(tuple) if tuples else lists | tables

    return st.recursive(leaves, containers, max_leaves=8)


def spliced(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=12).map("".join)


@st.composite
def damaged(draw, data):
    data = bytearray(data)
    for _ in range(draw(st.integers(1, 3))):
        at, new = draw(st.integers(0, len(data))), draw(st.binary(max_size=3))
        data[at : at + draw(st.sampled_from([len(new), len(new), 0, 2, len(data)]))] = new
    return bytes(data)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("parsed")


@seeded
@given(nested(atoms, tuples=True))
def test_a_cell_reads_what_python_writes(value):
    assert repr(parse_cell(repr(value))) == repr(value)


@seeded
@given(st.text() | spliced(*"()[]{},:-*/.'\" 019ejx", "**", "inf", "float", "np", "None", "lambda"))
def test_any_cell_is_read_or_refused(text):
    with suppress(XrefError):
        parse_cell(text, words=True, signed_zero=True, shapes=True)


@seeded
@given(numbers | st.booleans() | st.complex_numbers())
def test_a_number_survives_strict_json(number):
    assert repr(parse_scalar(json.loads(json.dumps(spell(number), allow_nan=False)))) == repr(
        number
    )


@seeded
@given(numbers | spliced(*"-+.019ej_ ", "inf", "nan", "e99"), st.sampled_from(dtypes.ALL))
def test_a_value_is_refused_or_stays_what_it_was(written, dtype):
    with suppress(XrefError):
        number = parse_scalar(written)
        (stored,) = scalars_of(array_of([number], dtype))

        assert dtype in dtypes.INEXACT or stored == number
        assert math.isfinite(stored.real) or not np.isfinite(complex(number))


@seeded
@given(
    st.lists(st.integers(0, 2**40), max_size=9),
    st.sampled_from([",", ", ", "x", " X ", "\uff0c", "\u00d7"]),
    st.sampled_from(["{}", "({})", " [{}] "]),
)
def test_a_shape_reads_however_it_is_typed(shape, between, around):
    assert parse_shape(around.format(between.join(map(str, shape)))) == tuple(shape)


@seeded
@given(spliced(*"()[],x-. 0123"))
def test_a_shape_is_refused_or_keeps_every_digit(text):
    with suppress(XrefError):
        assert "".join(map(str, parse_shape(text))) == "".join(filter(str.isdigit, text))


@seeded
@given(st.none() | st.booleans() | numbers | st.lists(st.lists(st.integers()) | st.integers()))
def test_an_attribute_reads_as_it_is_shown(value):
    assert repr(parse_attributes([f"a={attribute_text(value)}"])) == repr({"a": value})


@seeded
@given(st.integers(0, 99), st.integers(1, 999))
def test_sizes_and_durations_read_as_they_are_typed(a, b):
    assert parse_duration(f"{a}h{b}M") == 3600 * a + 60 * b
    assert parse_size(f"{b}GiB") == parse_size(f"{1024 * b}") == b << 30


@seeded
@given(
    spliced(*'()[]{},.-="e 019hmgk/²', "9" * 400, "9" * 5000, "[" * 400, "]" * 400, "nan", "none")
)
def test_any_flags_value_is_read_or_refused(text):
    for parse in (
        parse_size,
        parse_duration,
        parse_shard,
        parse_thread_counts,
        lambda text: spell(parse_attributes([f"a={text}"])),
        lambda text: typed_tensors((), [text]),
    ):
        with suppress(XrefError):
            parse(text)


@seeded
@given(
    st.lists(spliced(*'a,;|\t" \n中'), min_size=1, max_size=4),
    st.sampled_from(",;|\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030"]),
)
def test_a_table_reads_what_the_csv_module_writes(folder, cells, delimiter, encoding):
    with (folder / "a.csv").open("w", encoding=encoding, newline="") as file:
        rows = [("op_name", "input_shapes"), *(("neg", cell) for cell in cells)]
        csv.writer(file, delimiter=delimiter).writerows(rows)

    read = [line.cells.get("input_shapes", "") for line in read_lines(folder / "a.csv")]

    assert read == [cell.strip() for cell in cells]


@seeded
@given(shapes, st.sampled_from(dtypes.ALL), st.integers(0, 2**64), st.text(), st.data())
def test_a_case_survives_its_file(folder, shape, dtype, seed, name, data):
    permute = tuple(data.draw(st.permutations(range(len(shape)))))
    (array,) = materialise(Case("positive", (Input(tuple(shape), dtype),), seed=seed)).inputs
    tensor = Input(tuple(shape), dtype, values=tuple(scalars_of(array)), permute=permute)
    made = Case("positive", (tensor,), seed=seed, name=f"<{name}>")
    (folder / "a.jsonl").write_text(json.dumps(made.to_json(), ensure_ascii=False))

    assert [entry.case for entry in read_cases([folder / "a.jsonl"])] == [made]


FIELDS = ["values", "fill", "range", "specials", "spread", "file", "key", "permute", "flip"]
anything = nested(atoms | words) | st.lists(numbers | words, min_size=2, max_size=2) | shapes


@seeded
@given(shapes | words, words, st.dictionaries(st.sampled_from(FIELDS), anything, max_size=2))
def test_any_input_is_built_or_refused(folder, shape, dtype, fields):
    tensor = {"shape": shape, "dtype": dtype, **fields}
    with suppress(XrefError):
        materialise(checked(Case.from_json({"op": "positive", "inputs": [tensor]}, folder)))


@seeded
@given(st.sampled_from(KERNELS), st.data())
def test_any_row_is_a_case_or_an_error(folder, kernel, data):
    values = nested(st.integers(-2, 4) | atoms, tuples=True) | shapes
    names = st.sampled_from([*kernel.defaults, "x"])
    attrs = data.draw(st.dictionaries(names, values, max_size=len(kernel.defaults)))
    inputs = [data.draw(shapes | st.lists(shapes, max_size=2) | st.none()) for _ in kernel.slots]
    book = [("op_name", "input_shapes", "input_dtypes", "attributes", "input_data_ranges")]
    book += [(kernel.name, inputs, ["f32"], attrs, data.draw(st.lists(numbers, max_size=3)))]
    (folder / "a.tsv").write_text("\n".join("\t".join(map(str, cells)) for cells in book))

    (entry,) = entries_in([folder / "a.tsv"])

    assert (entry.case is None) != (entry.error is None)


def _saved(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def _workbook(stream):
    book = openpyxl.Workbook()
    book.active.append(["op_name", "input_shapes", "input_dtypes"])
    book.active.append(["neg", "(2,)", "f32"])
    book.save(stream)


CASE_FILES = {
    "a.toml": b'[[case]]\nop = "sum"\nattrs.axis = [0]\ninputs = [{shape = [2], dtype = "f32"}]',
    "a.json": b'[{"op": "exp", "inputs": [{"tensors": [{"shape": [1], "dtype": "f32"}]}]}]',
    "a.csv": b'op_name,input_shapes,input_dtypes\nadd,"((2,),(-1,))",f32\nadd_n,"[[[1]]]",s8',
    "b.csv": b"api_name;tensor_view_shapes;tensor_dtypes\naclnnAbs;[2],[2];f32",
    "a.xlsx": _saved(_workbook),
}
X = np.arange(6, dtype=np.float32)
DUMPS = {
    "x.npy": _saved(lambda stream: np.save(stream, X)),
    "x.npz": _saved(lambda stream: np.savez_compressed(stream, x=X)),
    "x.pt": torch_file(saved_tensor((2, 3), (3, 1)), X),
    "x.bin": X.tobytes(),
    "x.safetensors": (55).to_bytes(8, "little")
    + b'{"x":{"dtype":"F32","shape":[6],"data_offsets":[0,24]}}'
    + X.tobytes(),
}
OUTPUTS = judge_of(case("exp", Input((2, 3), "float32"))).expectation


@pytest.mark.parametrize("name", CASE_FILES)
@seeded
@given(data=st.data())
def test_a_damaged_case_file_is_read_or_refused(folder, name, data):
    (folder / name).write_bytes(data.draw(damaged(CASE_FILES[name])))

    assert all(entry.case or entry.error for entry in entries_in([folder / name]))


def _definition(file):
    (golden,) = discover(str(file.parents[1] / "tests" / "golden.py"))
    return support_of(golden).definition


STORED = Path(__file__).parent / "data" / "stored" / "0.1"
SCRIPT = b'import os.path\n__golden__ = {"kernel": {"neg": "f"}}\nclass AbsTestSpec: golden = 1'
DEFINITION = b"""class Neg : public OpDef { /* a */ T = {ge::DT_FLOAT, ge::DT_BF16};
    this->Input("x").DataType(T); this->Output("y").DataType({ge::DT_INT8}); };"""
OTHER_FILES = {
    "xref.toml": ((STORED / "xref.toml").read_bytes(), config.find),
    "pyproject.toml": (b"tool.xref = {references.a.env = {A = 1}}", config.find),
    "waivers.toml": ((STORED / "waivers.toml").read_bytes(), lambda file: Waivers(file).unused),
    "accepted.json": ((STORED / "accepted.json").read_bytes(), read_baseline),
    "script/golden.py": (SCRIPT, lambda file: discover(str(file))),
    "neg/op_host/neg_def.cpp": (DEFINITION, _definition),
}


@pytest.fixture(scope="module", params=OTHER_FILES)
def other_file(request, folder):
    (folder / "neg/tests").mkdir(parents=True, exist_ok=True)
    (folder / "neg/tests/golden.py").write_text('__golden__ = {"kernel": {"neg": "f"}}')
    file, (whole, read) = folder / request.param, OTHER_FILES[request.param]
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(whole)
    assert read(file)
    return file, whole, read


@seeded
@given(data=st.data())
def test_any_other_damaged_file_is_read_or_refused(other_file, data):
    file, whole, read = other_file
    file.write_bytes(data.draw(damaged(whole)))

    with suppress(XrefError):
        read(file)


@pytest.mark.parametrize("name", DUMPS)
def test_a_whole_dump_is_read(folder, name):
    (folder / name).write_bytes(DUMPS[name])

    assert read_runs([folder / name], OUTPUTS)[0][0].tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize("name", DUMPS)
@seeded
@given(data=st.data())
def test_a_damaged_dump_is_read_or_refused_in_one_line(folder, name, data):
    (folder / name).write_bytes(data.draw(damaged(DUMPS[name])))
    try:
        read_runs([folder / name], OUTPUTS)
    except XrefError as error:
        assert name in str(error) and "\n" not in str(error)


@seeded
@given(nested(atoms, tuples=True), st.integers(2, 5))
def test_plain_data_is_rebuilt_as_pickle_would(value, protocol):
    assert repr(unpickled(pickle.dumps(value, protocol), None, None)) == repr(value)


@seeded
@given(st.integers(-1, 6), st.lists(st.tuples(st.integers(0, 3), st.integers(-1, 4)), max_size=3))
def test_a_saved_view_is_read_as_numpy_would_index_it_or_refused(folder, offset, axes):
    shape, strides = (tuple(axis[n] for axis in axes) for n in (0, 1))
    places = [offset + int(np.dot(index, strides)) for index in np.ndindex(shape)]
    (folder / "x.pt").write_bytes(torch_file(saved_tensor(shape, strides, offset), X))

    if min((offset, *strides)) < 0 or max(places, default=0) >= X.size:
        with pytest.raises(XrefError, match="cannot be read"):
            tensors.stored_tensors(folder / "x.pt")
    else:
        assert tensors.stored_tensors(folder / "x.pt")["0"].ravel().tolist() == places


@seeded
@given(data=st.data())
def test_a_damaged_index_of_tensors_is_read_or_refused(folder, data):
    with zipfile.ZipFile(io.BytesIO(DUMPS["x.pt"])) as archive:
        index = data.draw(damaged(archive.read("x/data.pkl")))
    (folder / "x.pt").write_bytes(torch_file(index, X))

    with suppress(XrefError):
        tensors.stored_tensors(folder / "x.pt")


@seeded
@given(st.lists(st.integers(1, 999), min_size=2, unique=True))
def test_shards_and_thread_counts_are_read_as_written(counts):
    part, whole = sorted(counts[:2])

    assert parse_thread_counts(", ".join(map(str, counts))) == tuple(counts)
    assert parse_shard(f" {part}/{whole} ") == (part, whole)
    with pytest.raises(XrefError, match="bad shard"):
        parse_shard(f"{whole}/{part}")


def _survey(limit):
    counts = {"ok": 7, "imprecise": 1, "differs": 0, "wrong": 0}
    errors = UlpErrors("1", "native", None, 2.0, "-inf", counts, by_bin=[2.0] + [0.0] * 63)
    return UlpSurvey("hardtanh", "float32", {"max_val": limit}, True, {"numpy": errors}, inputs=8)


@seeded
@given(st.floats(), st.data())
def test_a_surveys_progress_is_read_back_or_if_damaged_refused(folder, limit, data):
    file, survey = folder / "progress.json", _survey(limit)
    save(survey, file)
    assert repr(resumed(survey, file)) == repr(survey)

    file.write_bytes(data.draw(damaged(file.read_bytes())))
    with suppress(XrefError):
        assert plot(resumed(survey, file)).count("<rect") == 64


@st.composite
def views(draw):
    dtype, shape = numpy_dtype(draw(st.sampled_from(dtypes.ALL))), draw(shapes)
    count = math.prod(shape) * dtype.itemsize
    array = np.frombuffer(draw(st.binary(min_size=count, max_size=count)), dtype).reshape(shape)
    steps = [slice(None, None, draw(st.sampled_from([1, 2, -1]))) for _ in shape]
    return array[(*steps, ...)].transpose(draw(st.permutations(range(len(shape)))))


@seeded
@given(st.text(), st.lists(views(), max_size=3), st.data())
def test_a_message_arrives_whole_or_not_at_all(text, arrays, data):
    channel = io.BytesIO()
    wire.send(channel.write, {"text": text}, list(map(wire.Tensor.of, arrays)))
    sent = channel.getvalue()

    def essence(array):
        return array.dtype, array.shape, wire.Tensor.of(array).storage.tobytes()

    header, received = wire.receive(io.BytesIO(sent).readinto)

    assert header == {"text": text}
    assert [essence(tensor.array()) for tensor in received] == list(map(essence, arrays))
    with pytest.raises(EOFError):
        wire.receive(io.BytesIO(sent[: data.draw(st.integers(0, len(sent) - 1))]).readinto)
