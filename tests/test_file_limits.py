"""Files that are too large, too deep, or that try to run code."""

import os
import pickle
import time
import zipfile

import numpy as np
import pytest

from torch_files import saved_tensor, torch_file
from xref.errors import XrefError
from xref.files.tensors import stored_tensors
from xref.ttk.entries import entries_in

DEEP = "[" * 10_000 + "]" * 10_000
HEADER = "op_name;input_shapes;input_dtypes;attributes\n"
DOUBLING = b"]q\x00" + b"h\x00h\x00\x86q\x00" * 15


def refusal(path):
    """Why the file is refused, which must be known within two seconds of work."""
    started = time.process_time()
    try:
        is_data = path.suffix in (".bin", ".npy", ".npz", ".pt")
        reason = stored_tensors(path) if is_data else entries_in([path])[0].error
    except XrefError as error:
        reason = str(error)
    assert time.process_time() - started < 2
    return reason


NESTED = {
    "a.json": DEEP.encode(),
    "a.jsonl": DEEP.encode(),
    "a.toml": f"case = {DEEP}".encode(),
    "keys.toml": ("case" + ".a" * 100_000 + " = 1").encode(),
    "a.csv": f"{HEADER}neg;{DEEP};f32".encode(),
    "signs.csv": f"{HEADER}neg;{'-' * 100_000}1;f32".encode(),
    "sums.csv": f"{HEADER}neg;{'1+' * 100_000}1;f32".encode(),
    "a.pt": torch_file(b")" + b"\x85" * 100_000 + b"."),
    "loop.pt": torch_file(b"]q\x00h\x00a" + b"N" * 100 + b"h\x00."),
}


@pytest.mark.parametrize("name", NESTED)
def test_deep_nesting_is_refused_at_once(tmp_path, name):
    (tmp_path / name).write_bytes(NESTED[name])

    assert "nested more than 16 deep; see XREF_MAX_NESTING" in refusal(tmp_path / name)


@pytest.mark.parametrize(("name", "limit"), [("a.json", 128), ("a.csv", 128), ("a.bin", 8192)])
def test_a_huge_file_is_refused_unread(tmp_path, name, limit):
    with (tmp_path / name).open("wb") as file:
        file.truncate(limit * 2**20 + 1)  # sparse

    assert f"above the limit of {limit} MiB" in refusal(tmp_path / name)


def test_the_limits_can_be_moved(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "a.npz", np.zeros(2**18))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", bytes(2**21))
    (tmp_path / "a.csv").write_text(f"{HEADER}neg;[2];{'[' * 20}f32{']' * 20}")
    assert stored_tensors(tmp_path / "a.npz") and "nested" in refusal(tmp_path / "a.csv")

    monkeypatch.setenv("XREF_MAX_TENSOR_FILE_MIB", "1")
    monkeypatch.setenv("XREF_MAX_CASE_FILE_MIB", "1")
    monkeypatch.setenv("XREF_MAX_NESTING", "30")
    assert refusal(tmp_path / "a.csv") is None
    for name in ("a.npz", "a.xlsx"):
        assert "unpacks to a size above the limit of 1 MiB" in refusal(tmp_path / name)

    monkeypatch.setenv("XREF_MAX_NESTING", "lots")
    assert "XREF_MAX_NESTING must be from 1 to 100" in refusal(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("index", "words"),
    [
        (saved_tensor((10**6, 10**6), (0, 0)), "elements"),
        (DOUBLING + b".", "repeat one another"),
        (DOUBLING + b"}h\x00Ns.", "stands for a name"),
        (DOUBLING + b"ccollections\nOrderedDict\nh\x00N\x86\x85\x85R.", "stands for a name"),
        (b"\x80\x05\x96" + (2**40).to_bytes(8, "little") + b".", "cut short"),
        (b"Nr\xff\xff\xff\x7f", "cut short"),  # a memo with two billion places
    ],
)
def test_a_small_pickle_cannot_ask_for_much(tmp_path, index, words):
    (tmp_path / "a.pt").write_bytes(torch_file(index, bytes(4)))

    assert words in refusal(tmp_path / "a.pt")


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.bin")

    assert "not a regular file" in refusal(tmp_path / "a.bin")


class _MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_no_data_file_can_run_code(tmp_path):
    code = _MakesFolder(mark := tmp_path / "ran")
    np.save(tmp_path / "a.npy", np.array([code]))
    np.savez(tmp_path / "a.npz", np.array([code]))
    (tmp_path / "bare.npy").write_bytes(pickle.dumps(code))
    (tmp_path / "bare.pt").write_bytes(pickle.dumps(code))
    for protocol in range(6):
        (tmp_path / f"{protocol}.pt").write_bytes(torch_file(pickle.dumps(code, protocol)))
    call = f"__import__('os').mkdir({str(mark)!r})"
    for number, cell in enumerate([call, f"float({call})", f"{{'a': {call}}}", f'f"{{{call}}}"']):
        (tmp_path / f"{number}.csv").write_text(f"{HEADER}neg;[2];f32;{cell}")

    assert all(isinstance(refusal(file), str) for file in list(tmp_path.iterdir()))
    assert not mark.exists()
    pickle.loads(pickle.dumps(code))
    assert mark.exists()
