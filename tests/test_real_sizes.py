"""What judging at real sizes needs, shown on small inputs: tiles, limits, and telling cases."""

import io
import json
import re
import sys
import tracemalloc
from dataclasses import replace
from functools import partial

import ml_dtypes
import numpy as np
import psutil
import pytest

from support import case, literal
from xref.base import limits, progress
from xref.cli import exit_code_of
from xref.engine import materialise
from xref.oracle import expect, tiles
from xref.spec import Value, accuracy, reduction
from xref.testing import edge_cases

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(0).standard_normal(shape).astype(dtype)


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(tiles, "TILE", 1 << 13)


@pytest.fixture
def check(tmp_path, capsys):
    """Runs `xref check` on raw dumps, and gives its exit code, its output and its errors."""

    def run(actual, op, *inputs, options=("--json",), **attrs):
        forms = [{"shape": x.shape, "dtype": x.dtype.name} for x in inputs]
        file = tmp_path / "case.json"
        file.write_text(json.dumps({"op": op, "inputs": forms, "attrs": attrs}))
        arguments = ["check", "--case", str(file), *options]
        for number, array in enumerate([actual, *inputs]):
            array.tofile(dump := tmp_path / f"{number}.bin")
            arguments += ["--input" if number else "--actual", str(dump)]
        return exit_code_of(arguments), *capsys.readouterr()

    return run


def attention(q, k, v, is_causal=False, stale_rows=slice(0)):
    """Online, by tiles of 32 keys. In the `stale_rows` the running output is not rescaled."""
    dtype, (q, k, v) = q.dtype, (x.astype(np.float32) for x in (q, k, v))
    scores = q @ k.mT / np.float32(np.sqrt(q.shape[-1]))
    if is_causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    peak, total, out = scores[..., :1], 0, 0
    for start in range(0, k.shape[-2], 32):
        tile = scores[..., start : start + 32]
        higher = np.maximum(peak, tile.max(-1, keepdims=True))
        weights, rescale, peak = np.exp(tile - higher), np.exp(peak - higher), higher
        total = total * rescale + weights.sum(-1, keepdims=True)
        rescale[..., stale_rows, :] = 1
        out = out * rescale + weights @ v[..., start : start + 32, :]
    return (out / total).astype(dtype)


@pytest.mark.parametrize("tile", [tiles.TILE, 256], ids=["whole", "tiled"])
def test_check_cannot_tell_on_ill_conditioned_input(check, monkeypatch, tile):
    monkeypatch.setattr(tiles, "TILE", tile)
    signs = np.tile([-1, 1], (16, 32))
    x = (257 + signs).astype(BFLOAT16)

    code, out, _ = check(x * 0, "layer_norm", x)
    result = json.loads(out)

    assert (code, result["passed"], result["conclusive"]) == (1, False, False)
    assert result["blame"] == "none"

    code, out, _ = check(x * 0, "layer_norm", x, options=())
    assert code == 1 and "xref cannot tell" in out

    code, out, _ = check(signs.astype(BFLOAT16), "layer_norm", x)
    assert (code, json.loads(out)["conclusive"]) == (0, True)


def test_check_names_the_option_that_accepts_tf32(check, small_tiles):
    a, b = normal(2, 128, 128)
    product = np.matmul(*((x.view(np.int32) >> 13 << 13).view(np.float32) for x in (a, b)))

    code, out, _ = check(product, "matmul", a, b, options=())

    assert code == 1 and "--precision tf32" in " ".join(out.split())
    assert check(product, "matmul", a, b, options=["--precision", "tf32"])[0] == 0
    assert check(product * 1.01, "matmul", a, b, options=["--precision", "tf32"])[0] == 1


def test_one_faulty_query_tile_is_located(check, small_tiles):
    q, k, v = normal(3, 1, 4, 256, 32, dtype=BFLOAT16)
    answer = attention(q, k, v, True)
    assert check(answer, "sdpa", q, k, v, is_causal=True)[0] == 0

    answer[:, 2] = attention(q, k, v, True, stale_rows=slice(160, 192))[:, 2]
    code, out, _ = check(answer, "sdpa", q, k, v, is_causal=True)
    result = json.loads(out)

    assert (code, result["blame"]) == (1, "actual")
    assert "head 2, rows 160 to 191" in result["actual"]["pattern_detail"]


@pytest.mark.parametrize(
    ("is_terminal", "is_long"), [(True, True), (True, False), (False, True)], ids=str
)
def test_progress_shows_only_for_long_work_on_a_terminal(
    check, small_tiles, monkeypatch, is_terminal, is_long
):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_PATIENCE", -1 if is_long else np.inf)
    x = normal(64, 1024)

    code, out, _ = check(x.sum(1), "sum", x, axis=1)

    assert (code, json.loads(out)["passed"]) == (0, True)
    if is_terminal and is_long:
        assert "\r50% of the tiles" in stream.getvalue()
        assert re.search(r"\r +\r\Z", stream.getvalue()), "the line is wiped at the end"
    else:
        assert stream.getvalue() == ""


@pytest.fixture(params=["machine", "cgroup"])
def little_memory(request, tmp_path, monkeypatch):
    free = 256 << 20
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
    memory = psutil.virtual_memory()._replace(available=1 << 40)
    if request.param == "cgroup":
        (tmp_path / "own").write_text("0::/\n")
        (tmp_path / "memory.max").write_text(f"{free}\n")
    else:
        memory = memory._replace(available=free)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)


def test_what_cannot_be_tiled_and_will_not_fit_is_refused_in_one_line(check, little_memory):
    a, b = normal(2, 4096)

    tracemalloc.start()
    try:
        code, out, errors = check(a, "tensordot", a, b, options=(), axes=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert (code, out) == (2, "")
    (line,) = errors.splitlines()
    assert re.search(r"cannot be done in parts and needs about [\d.]+ GiB", line)
    assert peak < 64 << 20


def whole_tiles(x, tile):
    return x[:, : x.shape[1] // tile * tile]


def row_sum(x, dropped_tile=1):
    return whole_tiles(x.astype(np.float32), dropped_tile).sum(1).astype(x.dtype)


def softmax(x, dropped_tile=1):
    wide = x.astype(np.float32)
    powers = np.exp(wide - wide.max(1, keepdims=True))
    return (powers / whole_tiles(powers, dropped_tile).sum(1, keepdims=True)).astype(x.dtype)


def layer_norm(x, weight, bias, in_one_pass=False):
    dtype, (x, weight, bias) = x.dtype, (t.astype(np.float32) for t in (x, weight, bias))
    mean = partial(np.mean, axis=-1, keepdims=True)
    variance = mean(x * x) - mean(x) ** 2 if in_one_pass else mean((x - mean(x)) ** 2)
    return ((x - mean(x)) / np.sqrt(variance + 1e-5) * weight + bias).astype(dtype)


def exposing(op, dtype, kernel):
    """The generated cases with long rows that this kernel fails."""
    failed = []
    for generated in edge_cases(op, [dtype]).args[1]:
        if re.search(r"rows of \d{4} ", generated.id):
            (case,) = generated.values
            try:
                case.assert_matches(kernel(*case.inputs))
            except AssertionError:
                failed.append(generated.id)
            except pytest.skip.Exception:  # it cannot tell, which exposes nothing
                pass
    return failed


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
@pytest.mark.parametrize(
    ("op", "kernel", "faults"),
    [
        ("sdpa", attention, [{"stale_rows": slice(None)}]),
        ("softmax", softmax, [{"dropped_tile": 32}, {"dropped_tile": 1024}]),
        ("sum", row_sum, [{"dropped_tile": 32}, {"dropped_tile": 1024}]),
    ],
    ids=["sdpa", "softmax", "sum"],
)
def test_generated_cases_expose_faults_of_tiling(op, kernel, faults, dtype):
    assert exposing(op, dtype, kernel) == []
    for fault in faults:
        assert exposing(op, dtype, partial(kernel, **fault)), fault


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_generated_case_exposes_a_variance_in_one_pass(dtype):
    assert exposing("layer_norm", dtype, layer_norm) == []
    (name,) = exposing("layer_norm", dtype, partial(layer_norm, in_one_pass=True))
    assert "large mean" in name


def test_a_declared_reduction_may_drop_its_axis_without_an_attribute_for_it(small_tiles):
    @reduction(accuracy.ACCUMULATED)
    def row_energy(x: Value, *, axis: int = -1) -> Value:
        """The sum of the squares."""
        return (x * x).sum(axis)

    x = normal(120, 600)
    problem = replace(
        materialise(case("sum", literal(x, "float32"))), op=row_energy, attrs={"axis": -1}
    )

    (output,) = expect(problem).outputs

    np.testing.assert_allclose(output.array, (x.astype(np.float64) ** 2).sum(-1), rtol=2.0**-24)
