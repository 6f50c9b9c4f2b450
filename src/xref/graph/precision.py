"""The dtype in which a sound kernel may do each step of a graph.

A kernel may keep or skip a cast among floats. So a step that the function does in float32 is priced
in 16 bits where its operands came from 16 bits, and its result only goes back there.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from xref.base import dtypes
from xref.base.graph import Graph, Node, Symbol
from xref.graph.nodes import family_in

_FINEST = "float64"
# Tensor cores round both operands of a product to the narrower one's dtype.
_PRODUCTS = ("products", "affine", "einsum", "convolution", "attention")
# What goes into these is rounded on purpose, so no bits may be lost before.
_ROUNDINGS = ("rounding", "division", "quantization")


@dataclass(frozen=True)
class StepPrecision:
    dtype: str  # of the steps
    # The operands that have more bits than that, and that a kernel may round first.
    rounds: frozenset[Symbol] = frozenset()


def precisions_of(graph: Graph) -> Mapping[Symbol, StepPrecision]:
    """For each result of a node that deals with floats."""
    had = _from_operands(graph)
    needed: dict[Symbol, str] = {x: _own(x) or _FINEST for x in graph.outputs}
    working: dict[Symbol, str] = {}
    for node in reversed(graph.nodes):
        need = _finest(needed.get(x) for x in node.outputs) or _FINEST
        if family_in(node) in _ROUNDINGS or is_quantising(node):
            need = _FINEST
        if own := _dtype_of(node):
            enough = _finest([need, *(had.get(x) for x in node.outputs)])
            working |= dict.fromkeys(node.outputs, _coarsest([own, enough]) or own)
            need = _coarsest([need, own]) or own
        for x in node.operands():
            needed[x] = _finest([needed.get(x), need]) or need

    def precision(node: Node) -> StepPrecision:
        dtype = working[node.outputs[0]]
        may_round = node.op == "cast" or _is_contraction(node)
        held = {x: working.get(x) or _own(x) for x in node.operands() if may_round}
        finer = (x for x, its in held.items() if its and _bits(its) > _bits(dtype))
        return StepPrecision(dtype, frozenset(finer))

    priced = [(node, precision(node)) for node in graph.nodes if node.outputs[0] in working]
    return {x: found for node, found in priced for x in node.outputs}


def is_quantising(node: Node) -> bool:
    """Whether it casts floats to a dtype so narrow that the rounding is part of the meaning."""
    if node.op != "cast":
        return False
    source, target = next(node.operands()).dtype, node.outputs[0].dtype
    return source in dtypes.INEXACT and target != source and not _own(node.outputs[0])


def _from_operands(graph: Graph) -> dict[Symbol, str | None]:
    """The dtype that each tensor would have without the widening casts. A number has none."""
    had = {x: _own(x) if x.shape else None for x in graph.inputs.values()}
    for node in graph.nodes:
        floats = [had[x] for x in node.operands() if x.dtype in dtypes.INEXACT]
        found = (_coarsest if _is_contraction(node) else _finest)(floats)
        for x in node.outputs:
            if not floats and node.op != "full":
                had[x] = _own(x)
            else:
                had[x] = found and _coarsest([found, _own(x)])
    return had


def _is_contraction(node: Node) -> bool:
    """An outer product, such as that of RoPE's positions and frequencies, takes no tensor core."""
    if node.op == "einsum":
        given, _, kept = node.attrs["equation"].partition("->")
        return any(letter.isalpha() and letter not in kept for letter in given)
    is_outer = node.op in ("matmul", "mm", "bmm") and next(node.operands()).shape[-1:] == (1,)
    return family_in(node) in _PRODUCTS and not (is_outer or node.op in ("outer", "kron"))


def _dtype_of(node: Node) -> str | None:
    """That of its floating results, or else of its operands."""
    for tensors in (node.outputs, [*node.operands()]):
        if found := _finest(map(_own, tensors)):
            return found
    is_inexact = any(x.dtype in dtypes.INEXACT for x in (*node.outputs, *node.operands()))
    return "float32" if is_inexact else None


def _own(x: Symbol) -> str | None:
    """Its dtype, if that is one that kernels compute in."""
    is_wide = x.dtype in dtypes.INEXACT and dtypes.bits_of(x.dtype) >= 16
    return dtypes.real_part(x.dtype) if is_wide else None


def _bits(dtype: str) -> int:
    return dtypes.format_of(dtype).precision


def _finest(names: Iterable[str | None]) -> str | None:
    return max(filter(None, names), key=_bits, default=None)


def _coarsest(names: Iterable[str | None]) -> str | None:
    return min(filter(None, names), key=_bits, default=None)
