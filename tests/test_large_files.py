"""Large tensor files are mapped, and fitted and compared piece by piece."""

import json
import tracemalloc
from contextlib import contextmanager

import ml_dtypes
import numpy as np
import psutil
import pytest

from support import case
from torch_files import saved_tensor, torch_file
from xref.cli import exit_code_of
from xref.commands.check import blame, dumps
from xref.engine import materialise
from xref.errors import XrefError
from xref.files import tensors
from xref.oracle import expect
from xref.records.case import Input

X = np.arange(2**22, dtype=np.float32).reshape(4, -1) % 251
WRITERS = {
    ".npy": tensors.write_npy,
    ".bin": tensors.write_bin,
    ".safetensors": lambda path, x: tensors.write_safetensors(path, {"x": x}),
}


@contextmanager
def allocating_at_most(size):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < size
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_large_input_is_mapped_and_outlives_the_rewriting_of_its_file(tmp_path, suffix):
    WRITERS[suffix](file := tmp_path / f"x{suffix}", X)

    with allocating_at_most(X.nbytes / 8):
        read = tensors.read_tensor(file, X.shape, "float32")
    WRITERS[suffix](file, X[:1] + 1)

    assert not read.flags.writeable and np.array_equal(read, X)


def test_a_torch_file_is_mapped_and_still_checked(tmp_path):
    bytewise = saved_tensor((X.nbytes,), (1,)).replace(b"Float", b"Byte")
    (tmp_path / "x.pt").write_bytes(whole := torch_file(bytewise, X))
    (tmp_path / "bad.pt").write_bytes(whole[:9999] + b"?" + whole[10_000:])

    with allocating_at_most(X.nbytes / 8):
        read = tensors.read_tensor(tmp_path / "x.pt", (X.nbytes,), "uint8")

    assert read.tobytes() == X.tobytes()
    with pytest.raises(XrefError, match="fails its checksum"):
        tensors.stored_tensors(tmp_path / "bad.pt")


def test_small_tensors_of_a_large_file_hold_no_descriptor(tmp_path):
    tensors.write_safetensors(file := tmp_path / "x.safetensors", {"x": X, "y": X[0, :3]})
    before = psutil.Process().num_fds()

    kept = [tensors.read_tensor(file, (3,), "float32", "y") for _ in range(5)]

    assert psutil.Process().num_fds() == before and kept[4].tolist() == [0, 1, 2]


def test_dumps_are_narrowed_and_compared_without_a_wide_copy(tmp_path):
    want = X.astype(ml_dtypes.bfloat16)
    np.save(tmp_path / "wide.npy", X)
    other = want.copy()
    other[3, -2:] = -1

    expectation = expect(materialise(case("neg", Input(X.shape, "bfloat16"))), lazily=True)

    with allocating_at_most(want.nbytes * 1.5):
        ((narrowed,),) = dumps.read_runs([tmp_path / "wide.npy"], expectation)
        assert blame._unsteady([narrowed, want, other]) == 2

    assert narrowed.tobytes() == want.tobytes()


@pytest.mark.parametrize("form", ["npy", "bin", "safetensors"])
def test_a_bundle_can_be_rewritten_from_its_own_files(tmp_path, form):
    given = {"shape": [2**18], "dtype": "float32"}
    (tmp_path / "first.json").write_text(json.dumps({"op": "positive", "inputs": [given]}))
    out = tmp_path / "out"
    flags = ["--refs", "exact", "--format", form, "--out", str(out), "--force"]
    assert exit_code_of(["golden", str(tmp_path / "first.json"), *flags]) == 0
    before = {file: file.read_bytes() for file in out.glob(f"*.{form}")}

    assert exit_code_of(["golden", str(out / "case.json"), *flags]) == 0

    assert before and before == {file: file.read_bytes() for file in out.glob(f"*.{form}")}
