"""CANN's padding operators. `paddings` has a pair for each axis, the first axis first."""

from collections.abc import Sequence

from xref.spec.operator import Attrs
from xref.spec.signature import REQUIRED
from xref.ttk.kernel import Kernel, Link, View
from xref.ttk.links import flat, idle, in_pairs, need, number, truth, words

_ORDER = "paddings_contiguous"


def _widths(view: View) -> list[list[int]]:
    listed = flat(view["paddings"])
    if not truth(view.attrs.get(_ORDER, True)):  # all the widths before, then all those after
        half = len(listed) // 2
        return [list(pair) for pair in zip(listed[:half], listed[half:], strict=True)]
    return in_pairs(listed)


def _paddings(*, as_torch: bool = False, ordered: bool = False) -> Link:
    """`as_torch` is for the catalogue's `pad`, which starts from the last axis and can also cut."""

    def read(view: View) -> Attrs:
        widths = _widths(view)
        need(len(widths) == view.rank, "paddings for only some axes are not documented")
        can_cut = as_torch and view.attrs.get("mode", "constant") == "constant"
        need(can_cut or min(flat(widths)) >= 0, "negative paddings are outside xref's catalogue")
        while as_torch and len(widths) > 1 and widths[0] == [0, 0]:
            widths.pop(0)
        return {"pad": flat(widths[::-1])} if as_torch else {"paddings": widths}

    def write(view: View) -> list[Attrs]:
        widths = in_pairs(view["pad"])[::-1] if as_torch else view["paddings"]
        widths = [[0, 0]] * (view.rank - len(widths)) + widths
        if not ordered:
            return [{"paddings": widths}]
        by_side = [list(side) for side in zip(*widths, strict=True)]
        return [{"paddings": widths, _ORDER: True}, {"paddings": by_side, _ORDER: False}]

    theirs = {"paddings": REQUIRED} | ({_ORDER: True} if ordered else {})
    return Link(theirs, ["pad" if as_torch else "paddings"], read, write)


def _unpadded(view: View) -> Sequence[int]:
    return [size - sum(pair) for size, pair in zip(view.shape(), _widths(view), strict=True)]


def _modes(default: str) -> dict[str, list[Link]]:
    """The catalogue's operator for each of the modes of `pad_v3`."""
    others = {"constant": "constant", "edge": "replicate", "circular": "circular"}
    return {
        "pad": [words("mode", default, "", **others), _paddings(as_torch=True, ordered=True)],
        "mirror_pad": [
            words("mode", default, reflect="REFLECT", symmetric="SYMMETRIC"),
            _paddings(ordered=True),
        ],
    }


_VALUE = number("constant_values", 0, "value")
_WITH_VALUE = {"pad": _VALUE, "mirror_pad": idle(constant_values=None)}

KERNELS = [
    Kernel("pad", "constant_pad", "x paddings=int32", [_paddings()]),
    Kernel("pad", "pad", "x paddings=int32", [_paddings(as_torch=True)]),
    Kernel("pad_v2", "constant_pad", "x paddings=int32 constant_values=*", [_paddings(), _VALUE]),
    Kernel(
        "pad_v2", "pad", "x paddings=int32 constant_values=*", [_paddings(as_torch=True), _VALUE]
    ),
    Kernel(
        "mirror_pad",
        "mirror_pad",
        "x paddings=int32",
        [_paddings(), words("mode", REQUIRED, REFLECT="REFLECT", SYMMETRIC="SYMMETRIC")],
    ),
    *(
        Kernel("pad_v3", op, "x paddings=int32 constant_values=*?", [*links, _WITH_VALUE[op]])
        for op, links in _modes("constant").items()
    ),
    *(
        Kernel("pad_v3_grad", f"{op}_backward", "x paddings=int32", links, stand_ins={1: _unpadded})
        for op, links in _modes("reflect").items()
    ),
]
