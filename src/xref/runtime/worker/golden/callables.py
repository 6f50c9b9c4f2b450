"""What a script may give as a golden: a function, a class, or a library's function or its name."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from xref.runtime.messages import FunctionParameter
from xref.runtime.worker.golden import values

_NICKNAMES = {"np": "numpy", "tf": "tensorflow"}


def member(module: ModuleType, name: str) -> Any:
    """A callable of the module, or of a class in it that is never instantiated. Else None."""
    found: Any = module
    for part in name.split("."):
        found = getattr(found, part, None)
    if isinstance(found, dict):  # third parties, by their frameworks
        found = found.get("torch")
    if isinstance(found, str):
        library, *parts = found.split(".")
        found = reduce(getattr, parts, import_module(_NICKNAMES.get(library, library)))
    return found if callable(found) else None


def library_of(function: Any) -> str | None:
    homes = (getattr(x, "__module__", None) or "" for x in (function, type(function)))
    packages = {home.partition(".")[0] for home in homes}
    return next((name for name in ("numpy", "torch", "tensorflow") if name in packages), None)


def as_harness_calls(function: Any, names: Sequence[str], by_name: bool) -> Callable[..., Any]:
    """`names` are the inputs'. A class is always given its arguments `by_name`."""
    if library := library_of(function):
        return lambda *inputs, **keywords: _of_a_library(function, library, inputs, keywords)
    if not (inspect.isclass(function) or by_name):
        return function  # type: ignore[no-any-return]

    def call(*inputs: Any, **keywords: Any) -> Any:
        padded = [*names, *(f"input {n}" for n in range(len(names), len(inputs)))]
        unused, callee = dict(zip(padded, inputs, strict=False)), function
        if inspect.isclass(function):
            is_plain = function.__init__ is object.__init__
            callee = function() if is_plain else _bound_call(function, {**unused}, keywords)
        return _bound_call(callee, unused, keywords)

    return call


def _bound_call(function: Any, inputs: dict[str, Any], keywords: Mapping[str, Any]) -> Any:
    """A required parameter that nothing is named for takes the next input that is left."""
    declared = inspect.signature(function).parameters
    left = [name for name in inputs if name not in declared]
    given, args, kwargs = {**keywords, **inputs}, [], {}
    for name, parameter in declared.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            args += [inputs[other] for other in left]
            left = []
        elif parameter.kind is parameter.VAR_KEYWORD:
            others = [*keywords, *left]
            kwargs.update({k: given[k] for k in others if k not in declared and k != "self"})
        else:
            if name in given:
                value = given[name]
            elif parameter.default is not parameter.empty:
                value = parameter.default
            elif left:
                value = inputs[left.pop(0)]
            else:
                raise TypeError(f"missing 1 required argument: {name!r}")
            if parameter.kind is parameter.KEYWORD_ONLY:
                kwargs[name] = value
            else:
                args.append(value)
    return function(*args, **kwargs)


def _of_a_library(
    function: Any, library: str, inputs: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    def converted(x: Any) -> Any:
        if isinstance(x, (list, tuple)):
            return [*map(converted, x)]
        if not isinstance(x, np.ndarray) or library == "tensorflow":
            return x
        if library == "torch":
            return values.to_torch(x)
        return x.astype(np.float32) if x.dtype.name == "bfloat16" else x

    known = {parameter["name"] for parameter in parameters_of(function, True) or ()}
    result = function(*converted(inputs), **{k: v for k, v in keywords.items() if k in known})
    narrow = [x.dtype for x in inputs if isinstance(x, np.ndarray) and x.dtype.name == "bfloat16"]
    if library == "numpy" and narrow and getattr(result, "dtype", None) == np.float32:
        return result.astype(narrow[0])
    return result


def parameters_of(function: Any, in_harness: bool) -> list[dict[str, Any]] | None:
    """The fields of each `FunctionParameter`. None where there is no signature."""
    if isinstance(function, np.ufunc):  # its keywords are not an operator's attributes
        return None
    if in_harness and (schema := getattr(getattr(function, "default", function), "_schema", None)):
        kinds = {True: "positional_only", False: "keyword_only"}
        return [
            vars(FunctionParameter(x.name, kinds[is_tensor], is_tensor, False))
            for x in schema.arguments
            for is_tensor in [str(x.type) == "Tensor"]
        ]
    try:
        if inspect.isclass(function):
            _, *declared = inspect.signature(function.__call__).parameters.values()
            settings = inspect.signature(function).parameters.values()
            names = {p.name for p in declared}
            declared += [
                p if p.kind is p.VAR_KEYWORD else p.replace(kind=p.KEYWORD_ONLY)
                for p in settings
                if p.name not in names and p.kind is not p.VAR_POSITIONAL
            ]
        else:
            declared = [*inspect.signature(function).parameters.values()]
    except (TypeError, ValueError):  # compiled code may have no signature
        return None
    parameters = (
        FunctionParameter(
            p.name, p.kind.name.lower(), p.default is p.empty, "Tensor" in str(p.annotation)
        )
        for p in declared
    )
    return [vars(parameter) for parameter in parameters]


def standards_in(module: ModuleType, name: str) -> dict[str, str]:
    """The comparison that the class of `Class.member` asks for in each dtype."""
    owner = getattr(module, name.partition(".")[0], None) if "." in name else None
    table = getattr(owner, "tolerance", None)
    entries = table.items() if isinstance(table, dict) else ()
    return {
        str(dtype): str(entry["standard"]).lower()
        for dtype, entry in entries
        if isinstance(entry, dict) and entry.get("standard")
    }
