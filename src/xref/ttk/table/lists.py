"""CANN's operators on tensor lists, which are PyTorch's `_foreach` functions, and optimizers."""

from collections.abc import Sequence
from functools import partial

from xref.base.dtypes import FLOATS
from xref.spec import Sample
from xref.spec.operator import Attrs
from xref.spec.problem import Problem
from xref.ttk.kernel import Kernel, Link, Remark, View
from xref.ttk.links import flag, flat, idle, need, number, only, pinned
from xref.ttk.table.shared import ONE_SHAPE, unconfirmed


def _lists_differ(problem: Problem) -> bool:
    lists = [given for given in problem.inputs if isinstance(given, list)]
    return len({tuple(array.shape for array in given) for given in lists}) > 1


def _each_alike(ours: str) -> Link:
    """A number for each tensor, where the catalogue has one for all."""

    def read(view: View) -> Attrs:
        numbers = flat(view["scalars"])
        alike = len(set(map(repr, numbers))) == 1 and len(numbers) == len(view.tensors[0])
        need(alike, "a different scalar for each tensor is outside xref's catalogue")
        return {ours: numbers[0]}

    return Link(
        {"scalars": None}, [ours], read, lambda v: [{"scalars": [v[ours]] * len(v.tensors[0])}]
    )


def _foreach(names: str, inputs: str, links: Sequence[Link] = ()) -> list[Kernel]:
    """Each is written `name` or `name:catalogue_name`, without `foreach_`."""
    declare = partial(
        unconfirmed,
        gives_list=True,
        dtypes=FLOATS,
        limits=[Remark("lists whose shapes differ", _lists_differ)],
    )
    pairs = (written.partition(":") for written in names.split())
    return [
        declare(f"foreach_{name}", f"foreach_{op or name}", inputs, links) for name, _, op in pairs
    ]


_SCALAR, _SCALARS = [number("scalar", ours="value")], [_each_alike("value")]
_LOCKING = idle(use_locking=False)
_step = partial(unconfirmed, dtypes=FLOATS, limits=[ONE_SHAPE])
_MOMENTUM = [number("lr"), number("momentum"), flag("use_nesterov", ours="nesterov"), _LOCKING]
_ADAGRAD = [number("lr"), pinned(eps=0.0), only(update_slots=True), _LOCKING]

KERNELS = [
    *_foreach("sqrt a_cos_inplace:acos log_inplace:log", "x"),
    *_foreach("mul_list_inplace:multiply div_list_inplace:divide", "x1 x2"),
    *_foreach("add_list_inplace:axpy", "x1 x2 alpha=+", [number("alpha")]),
    *_foreach("sub_list_inplace:subtract", "x1 x2 alpha=+", [only(alpha=1)]),
    *_foreach(
        """add_scalar mul_scalar:multiply_scalar mul_scalar_inplace:multiply_scalar
        div_scalar:divide_scalar sub_scalar_inplace:subtract_scalar""",
        "x scalar=+",
        _SCALAR,
    ),
    *_foreach(
        "add_scalar_list:add_scalar mul_scalar_list:multiply_scalar div_scalar_list:divide_scalar",
        "x scalars=float32",
        _SCALARS,
    ),
    *_foreach("addcmul_scalar:addcmul", "x1 x2 x3 scalar=+", _SCALAR),
    *_foreach("addcmul_scalar_list:addcmul", "x1 x2 x3 scalars=+", _SCALARS),
    *_foreach("addcmul_list:addcmul addcdiv_list:addcdiv", "x1 x2 x3 scalars=*", _SCALARS),
    *_foreach("lerp_scalar", "x1 x2 weight=float32", [number("weight")]),
    _step(
        "apply_gradient_descent",
        "sgd_step",
        "var alpha=* delta",
        [number("alpha", ours="lr")],
        samples=[Sample((4, 16), (4, 16), lr=lr) for lr in (0.125, 3.0)],
    ),
    _step(
        "apply_momentum", "sgd_step", "var accum:2 lr=* grad:1 momentum=*", _MOMENTUM, outputs=[0]
    ),
    _step(
        "inplace_apply_momentum",
        "sgd_step",
        "var accum:2 lr=* grad:1 momentum=*",
        _MOMENTUM,
        outputs=[0, None],
    ),
    _step("apply_adagrad", "adagrad_step", "var accum:2 lr=* grad:1", _ADAGRAD, outputs=[0]),
    _step("apply_adagrad_d", "adagrad_step", "var accum:2 lr=* grad:1", _ADAGRAD),
]
