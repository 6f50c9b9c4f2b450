"""Calls the real function behind a qualified name, and judges it by what xref takes it to mean."""

import inspect
import pkgutil
import warnings
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from itertools import cycle, islice, product

import numpy as np

from xref.engine import materialise
from xref.errors import Invalid, XrefError
from xref.judge import Judge
from xref.ops import catalogue
from xref.ops.qualified import departures
from xref.ops.qualified.function import KEYWORDS
from xref.oracle import expect
from xref.records.case import Input
from xref.spec.cases import case_of, each_input, usual_dtype
from xref.spec.sample import Sort, samples_for
from xref.spec.signature import REQUIRED

MODULES = {
    "np": "numpy",
    "jnp": "jax.numpy",
    "lax": "jax.lax",
    "tf": "tensorflow",
    "F": "torch.nn.functional",
    "nn": "torch.nn",
    "Tensor": "torch.Tensor",
    "aten": "torch.ops.aten",
}
LIBRARIES = ("numpy", "scipy", "torch", "tensorflow", "jax")
SPELLINGS = ("dim", "dims", "axes", "keepdim", "keep_dims", "epsilon", "strides", *KEYWORDS)
# What xref is there to find in a function, and which says nothing of its meaning.
FAULTS = (
    "overflow",
    "underflow",
    "limit",
    "signed_zero",
    "nan_handling",
    "accumulation",
    "late_cast",
)
TIES = np.array([-2.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5, 2.5])
_judges = {}


def full_name(name):
    top, dot, rest = name.partition(".")
    return MODULES.get(top, top) + dot + rest


def library_of(name):
    return full_name(name).partition(".")[0]


def names_in(library):
    return [
        n
        for n, departure in departures().items()
        if library_of(n) == library and not departure.refusal
    ]


def conversions(name):
    """Where its library keeps the dtypes, and its conversion from NumPy."""
    library = library_of(name)
    module = pkgutil.resolve_name({"jax": "jax.numpy", "scipy": "numpy"}.get(library, library))
    return module, getattr(
        module, {"torch": "tensor", "tensorflow": "constant"}.get(library, "array")
    )


def ways_to_call(function, case):
    """Each with the attributes as it spells them. Tensors keep the operator's order in all."""
    module, convert = conversions(function.name)
    real, signature = pkgutil.resolve_name(full_name(function.name)), function.op.signature
    arrays = materialise(case).inputs[: len(case.inputs)]
    names = [parameter.name for parameter in signature.tensors]

    def converted(given):
        if isinstance(given, list | tuple):
            return list(map(converted, given))
        return None if given is None else convert(given)

    def spelled(name, value):
        for keyword in dict.fromkeys([name, *function.departure.keywords, *SPELLINGS]):
            flags = function.departure.flags.get(keyword)
            if function.own_name(keyword) == name and (not flags or value in flags):
                yield keyword, bool(flags.index(value)) if flags else value

    def native(name, value):
        if name == "dtype" and value:
            return getattr(module, value)
        return tuple(value) if isinstance(value, list) else value

    def plainly(tensors, attrs):
        if function.name.startswith("nn."):
            return real(**attrs)(*tensors)
        if function.name.startswith("tf.raw_ops."):
            free = [name for name in inspect.signature(real).parameters if name not in attrs]
            return real(**dict(zip(free, tensors, strict=False)), **attrs)
        if function.op.name in ("meshgrid", "broadcast_arrays") and "aten" not in function.name:
            return real(*tensors[0], **attrs)
        return real(*tensors, **attrs)

    def tensors_by_name(tensors, attrs):
        return real(tensors[0], **dict(zip(names[1:], tensors[1:], strict=False)), **attrs)

    def attributes_by_position(first, tensors, attrs):
        keywords = {function.own_name(keyword): keyword for keyword in attrs}
        needed = [attrs.pop(keywords[name]) for name in needs]
        if function.op.name == "einsum" and "aten" not in function.name:
            tensors = tensors[0]
        return real(*needed, *tensors, **attrs) if first else real(*tensors, *needed, **attrs)

    def call(way, written):
        return way(converted(arrays), {name: native(name, v) for name, v in written.items()})

    ways = [plainly]
    if library_of(function.name) == "torch" and "index" in names:
        ways = [tensors_by_name]  # the axis stands between them
    elif "weight" in names[1:]:
        ways.append(tensors_by_name)
    needs = [a.name for a in signature.attributes.values() if a.default is REQUIRED]
    if needs and set(needs) <= set(case.attrs) and not function.name.startswith("nn."):
        ways.append(partial(attributes_by_position, function.op.name in ("einsum", "polygamma")))
    for way in ways:
        for pairs in product(*(spelled(*item) for item in case.attrs.items())):
            yield dict(pairs), partial(call, way, dict(pairs))


def flat(result):
    if isinstance(result, tuple | list):
        return [array for part in result for array in flat(part)]
    if hasattr(result, "resolve_conj"):
        result = result.detach().resolve_conj().resolve_neg()
    return [np.asarray(result)]


def verdict_on(name, case):
    """None where the function or xref refuses the call."""
    for written, call in ways_to_call(catalogue.function(name, case.attrs), case):
        try:
            with warnings.catch_warnings(action="ignore"):
                answers = flat(call())
        except Exception:
            continue
        try:
            read = catalogue.function(name, written).completed(replace(case, attrs=written))
            if (key := repr((read, case))) not in _judges:
                _judges[key] = Judge(
                    expect(replace(materialise(read), inputs=materialise(case).inputs))
                )
        except (XrefError, Invalid):
            return None
        return _judges[key].verdict(answers)
    return None


@cache
def cases_of(op, dtype):
    """Everyday values, with as few attributes as may be and then with each kind of them."""
    cases = {}
    needed = {a.name for a in op.signature.attributes.values() if a.default is REQUIRED}
    left_out = set(needed)
    for sample in samples_for(op.samples, dtype):
        case = case_of(op, sample, dtype)
        tensors = list(case.tensors())
        is_seeded = case.attrs and all(tensor.is_seeded for tensor in tensors)
        is_everyday = sample.sort is Sort.ORDINARY or (sample.sort is Sort.EDGE and is_seeded)
        if is_everyday and all(0 < tensor.size <= 1000 for tensor in tensors):
            # A function may show one default only when it is given some other attribute.
            all_but_one = [set(case.attrs) - {name} for name in case.attrs if name not in left_out]
            left_out |= set(case.attrs) if len(case.attrs) > 1 else set()
            for names in (needed, needed | {"axis"}, case.attrs, *all_but_one):
                attrs = {name: value for name, value in case.attrs.items() if name in names}
                kinds = {
                    n: v if isinstance(v, str | bool) or not v else type(v)
                    for n, v in attrs.items()
                }
                ranks = [len(tensor.shape) for tensor in tensors]
                cases.setdefault(repr((kinds, ranks)), replace(case, attrs=attrs))
    listed = list(cases.values())
    if listed and op.signature.tensors and not op.elementwise:
        for shape in [
            (3, 3, 3),
            (3, 3),
            (3,),
        ]:  # where a function can take other axes, and not fail
            listed.append(each_input(op, listed[0], lambda _, t, s=shape: Input(s, t.dtype)))
    elif listed and op.elementwise and dtype == "float32":
        grid = cycle([np.tile(TIES, 8), np.repeat(TIES, 8)])

        def tied(parameter, tensor):
            is_free = tensor.dtype == dtype and tensor.size == 64
            return Input(tensor.shape, dtype, tuple(next(grid).tolist())) if is_free else tensor

        listed.insert(1, each_input(op, listed[0], tied))
    return listed


def verdicts_on(name):
    """Case by case, the operator's usual dtype first."""
    function = catalogue.function(name)
    op = function.op
    supplied = {n for n, a in op.signature.attributes.items() if a.default is REQUIRED}
    supplied &= set(function.departure.defaults)
    others = [dtype for dtype in ("complex64", "bool") if dtype in op.dtypes]
    for dtype in dict.fromkeys([usual_dtype(op), *others, "int32"]):
        for case in cases_of(op, dtype):
            case = replace(case, attrs={n: v for n, v in case.attrs.items() if n not in supplied})
            try:
                verdict = verdict_on(name, case)
            except XrefError:  # a sample whose values do not fit this dtype
                continue
            if verdict:
                yield case, verdict


def other_defaults(name):
    """Those of its signature that are not xref's, as a small `eps` shows in few answers."""
    function = catalogue.function(name)
    ours = function.op.signature.with_defaults(function.departure.defaults)
    try:
        parameters = inspect.signature(pkgutil.resolve_name(full_name(name))).parameters
    except (TypeError, ValueError):  # a compiled function has none
        return {}
    return {
        keyword: parameter.default
        for keyword, parameter in parameters.items()
        if type(parameter.default) is float
        if ours.get(function.own_name(keyword), parameter.default) != parameter.default
    }


def departs(verdict):
    return verdict.status.is_finding and verdict.kind not in FAULTS


def disagreements(name, most=None):
    """What speaks against xref's reading of a name, in its first `most` cases or in all."""
    with ExitStack() as stack:
        if library_of(name) == "jax":
            stack.enter_context(pkgutil.resolve_name("jax.enable_x64")())
        verdicts = list(islice(verdicts_on(name), most))
    found = [f"{verdict.kind} on {case}" for case, verdict in verdicts if departs(verdict)]
    found += [f"its {keyword} is {value}" for keyword, value in other_defaults(name).items()]
    return found if verdicts else ["no call of it could be judged"]
