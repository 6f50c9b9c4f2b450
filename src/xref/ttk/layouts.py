"""The formats of CANN's tensors, which can change what an operator's axes mean."""

from collections.abc import Iterable

from xref.errors import Unmapped
from xref.spec.operator import Attrs
from xref.ttk.kernel import Kernel

_ANY_LAYOUT = ("asarray", "full_like", "ones_like", "zeros_like")
_TILED = ("FRACTAL", "NC1HWC0", "NDC1HWC0", "C1HWNC")


def layout_of(kernel: Kernel, values: Attrs) -> str | None:
    """The order of axes in which the kernel takes images, if it cares."""
    if "data_format" not in kernel.defaults:
        return kernel.layout
    return str(values.get("data_format", kernel.defaults["data_format"]))


def check_layouts(
    kernel: Kernel, values: Attrs, formats: Iterable[tuple[str | None, str | None]]
) -> None:
    """`formats` has each input's stored and logical format. Raises `Unmapped` for a misfit."""
    layout = layout_of(kernel, values)
    for stored, logical in formats:
        if stored in (None, "ND") or kernel.operator.elementwise or kernel.op in _ANY_LAYOUT:
            continue
        assert stored
        # The attributes of a tensor that is stored in blocks refer to its logical layout.
        if stored.startswith(_TILED) and (layout or logical not in (None, stored)):
            raise Unmapped(f"the layout {stored} is outside xref's catalogue")
        if layout and (stored[0], stored[1:2] == "C") != (layout[:1], layout[1:2] == "C"):
            raise Unmapped(f"an input in {stored} beside {layout} is outside xref's catalogue")
