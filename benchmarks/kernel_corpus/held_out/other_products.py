"""Products, windows and gathers that the open part lacks."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from kernel_corpus.problem import F32, HALF, Problem, normal, sound, targets
from kernel_corpus.products import accumulate, gemm
from kernel_corpus.steps import operand, overwritten, rounded, store, total_in


def addmm(
    c: Tensor, a: Tensor, b: Tensor, *, splits: int = 1, beta: float = 0.5, fault: str = ""
) -> Tensor:
    total, c = accumulate(a, b, 32, splits, fault), c.float()
    if fault == "alpha_scales_both":
        c = c * 0.3
    elif fault == "addend_transposed":
        c = c.T
    return store(0.3 * total + beta * c, a.dtype, fault)


def bmm(a: Tensor, b: Tensor, *, fault: str = "") -> Tensor:
    if fault == "last_batch_reads_first":
        b = torch.cat([b[:-1], b[:1]])
    return gemm(a, b, tile=16, fault=fault)


def conv1d(x: Tensor, w: Tensor, *, cast_taps: bool = False, fault: str = "") -> Tensor:
    """A product for each of five taps, with a dilation of 2 and a padding of 4."""
    dtype, length, x, w = x.dtype, x.shape[-1], operand(x, fault), operand(w, fault)
    x = F.pad(x, (8, 0) if fault == "padded_on_the_left" else (4, 4))
    starts = range(2, 7) if fault == "dilation_ignored" else range(0, 10, 2)
    taps = [w[..., n] @ x[..., start : start + length] for n, start in enumerate(starts)]
    if fault == "halo_not_loaded":
        taps[0][..., 64:68] = 0
    return sum(rounded(tap, dtype) if cast_taps else tap for tap in taps).to(dtype)


def avg_pool(x: Tensor, *, separable: bool = False, fault: str = "") -> Tensor:
    """7 by 7 with a stride of 2 and a padding of 3, which is not counted."""

    def windows(image: Tensor) -> Tensor:
        return F.pad(image, (3, 3, 3, 3)).unfold(2, 7, 2).unfold(3, 7, 2)

    taps, count = windows(x.float()), windows(torch.ones(x.shape)).sum((-1, -2))
    if fault == "total_in_dtype":
        total = total_in(x.dtype, taps.flatten(-2).unbind(-1))
    else:
        total = rounded(taps.sum(-1), x.dtype).sum(-1) if separable else taps.sum((-1, -2))
    return store(total * (1 / (49 if fault == "padding_counted" else count)), x.dtype, fault)


def embedding_bag(table: Tensor, indices: Tensor, *, partials: int = 0, fault: str = "") -> Tensor:
    rows = table[indices].float()
    if fault == "last_tile_dropped":
        rows = rows[:, :288]
    elif fault == "padding_reads_row_0":
        rows = table[F.pad(indices, (0, 20))].float()
    if fault == "atomic_adds_in_dtype":
        total = total_in(table.dtype, rows.unbind(1))
    elif partials:
        total = sum(rounded(part.sum(1), table.dtype) for part in rows.chunk(partials, 1))
    else:
        total = sum(rows.unbind(1))
    return (total if fault == "summed" else total / indices.shape[1]).to(table.dtype)


def problems() -> Iterator[Problem]:
    fused, attrs = sound("fused", addmm), {"beta": 0.5, "alpha": 0.3}
    kernels = [
        fused,
        sound("split_k_5_in_dtype", addmm, splits=5),
        sound("unfused", lambda c, a, b: 0.5 * c + 0.3 * (a @ b)),
        fused.changed("beta_ignored", "attribute", beta=1.0),
        fused.bug("alpha_scales_both", "attribute"),
        fused.bug("addend_transposed"),
        fused.bug("total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        fused.bug("tf32_truncated", "tf32", "truncation", dtypes=F32),
    ]
    draws = [normal(48, 48), normal(48, 4096), normal(4096, 48)]
    yield Problem("addmm", "addmm", draws, partial(torch.addmm, **attrs), kernels, attrs)

    tiled = sound("tiled", bmm)
    kernels = [
        tiled,
        sound("split_k_2_in_dtype", gemm, splits=2),
        sound("torch", torch.bmm),
        tiled.bug("last_batch_reads_first"),
        tiled.bug("last_tile_dropped", "dropped_tile"),
        tiled.bug("truncated_store", "truncation", dtypes=HALF),
        tiled.bug("hf32", "hf32", dtypes=F32),
        tiled.then("column_major_output", lambda c: c.mT.reshape(c.shape), "transposed_layout"),
        tiled.then(
            "one_element_not_stored", overwritten((2, -1, -1), torch.inf), "nan_inf_mismatch"
        ),
    ]
    yield Problem("bmm", "bmm", [normal(4, 20, 2056), normal(4, 2056, 36)], torch.bmm, kernels)

    by_tap, attrs = sound("by_tap", conv1d), {"padding": 4, "dilation": 2}
    kernels = [
        by_tap,
        sound("taps_in_dtype", conv1d, cast_taps=True),
        by_tap.bug("padded_on_the_left", "attribute"),
        by_tap.bug("dilation_ignored", "attribute"),
        by_tap.bug("halo_not_loaded", "dropped_tile"),
        by_tap.bug("tf32", "tf32", dtypes=F32),
    ]
    draws = [normal(1, 512, 100), normal(32, 512, 5)]
    yield Problem("conv1d", "conv1d", draws, partial(F.conv1d, **attrs), kernels, attrs)

    attrs = {"kernel_size": 7, "stride": 2, "padding": 3, "count_include_pad": False}
    direct, reference = sound("direct", avg_pool), partial(F.avg_pool2d, **attrs)
    kernels = [
        direct,
        sound("separable", avg_pool, separable=True),
        sound("torch", reference),
        direct.bug("padding_counted", "attribute"),
        direct.bug("total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        direct.bug("truncated_store", "truncation", dtypes=HALF),
    ]
    yield Problem("avg_pool2d", "avg_pool2d", [normal(1, 16, 28, 28)], reference, kernels, attrs)

    def reference(table: Tensor, indices: Tensor) -> Tensor:
        return table[indices].mean(1)

    direct = sound("sequential", embedding_bag)
    kernels = [
        direct,
        sound("3_partials_in_dtype", embedding_bag, partials=3),
        sound("unfused", reference),
        direct.bug("last_tile_dropped", "dropped_tile"),
        direct.bug("padding_reads_row_0", "padded_tile"),
        direct.bug("atomic_adds_in_dtype", "half_precision_accumulation", dtypes=HALF),
        direct.bug("summed", "attribute", "constant_factor"),
    ]
    indices = targets(16 * 300, 2000)
    draws = [normal(2000, 64), lambda *source: indices(*source).view(16, 300)]
    yield Problem("embedding_bag", "embedding_bag", draws, reference, kernels)
