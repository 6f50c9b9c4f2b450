"""The compile cache saves time, changes no answer and stays within its limit."""

import os
import subprocess
import sys

from support import case, literal
from xref.engine import Engine
from xref.runtime.pool import compile_cache, references_named


def test_jax_answers_alike_from_an_empty_a_filled_and_a_damaged_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XREF_CACHE_DIR", str(tmp_path))
    made = case("lgamma", literal([0.3, 7.5, 1e9]))
    with Engine() as engine:

        def in_a_new_worker():
            standing = engine.compare(made, references_named(["jax"])).references["jax"]
            engine.workers[0].discard()
            return standing.status, standing.fingerprint

        first = in_a_new_worker()
        stored = {path: path.stat().st_mtime_ns for path in tmp_path.glob("compiled/*/jax/*")}
        assert stored and in_a_new_worker() == first
        assert stored == {path: path.stat().st_mtime_ns for path in stored}
        for path in stored:
            path.write_bytes(path.read_bytes()[:50])
        assert in_a_new_worker() == first


def test_the_oldest_files_beyond_the_limit_go(tmp_path, monkeypatch):
    monkeypatch.setenv("XREF_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("XREF_COMPILE_CACHE_MIB", "1")
    (tmp_path / "compiled").mkdir()
    for age in range(4):
        (path := tmp_path / "compiled" / str(age)).write_bytes(bytes(400_000))
        os.utime(path, (0, 1000 - age))

    compile_cache.prune_if_due()

    assert sorted(os.listdir(tmp_path / "compiled")) == ["0", "1"]


def test_there_is_no_cache_where_no_folder_can_be_made(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XREF_CACHE_DIR", str(tmp_path / "file"))

    assert compile_cache.variables() == {}


def test_jax_compiles_for_xref_the_very_programs_that_it_compiles_alone(tmp_path, monkeypatch):
    """A file's name holds the digest of the program and of the compiler's options."""
    monkeypatch.setenv("XREF_CACHE_DIR", str(tmp_path))
    with Engine() as engine:
        engine.compare(case("softmax", literal([1, 2, 3])), references_named(["jax"]))
    (folder,) = tmp_path.glob("compiled/*/jax")
    ours = set(os.listdir(folder.rename(tmp_path / "ours")))
    settings = {
        "JAX_ENABLE_X64": "1",
        "JAX_PLATFORMS": "cpu",
        "JAX_COMPILATION_CACHE_DIR": str(folder),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES": "-1",
    }
    code = "import jax, numpy; jax.nn.softmax(jax.device_put(numpy.float32([1, 2, 3])))"

    subprocess.run([sys.executable, "-c", code], env=os.environ | settings, check=True)

    assert set(os.listdir(folder)) == ours and len(ours) > 3
