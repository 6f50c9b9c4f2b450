"""The options that several commands share, and their parsing. Nothing here imports NumPy."""

import json
import math
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from xref.base import dtypes
from xref.base.limits import check_nesting
from xref.errors import XrefError
from xref.records.nibbles import Nibbles

if TYPE_CHECKING:
    from xref.adapter import Reference
    from xref.engine import Engine, Target
    from xref.records.result import Comparison
    from xref.runtime.pool import Limits
    from xref.spec import Operator


def flag(name: str, text: str) -> Any:
    """An option without a value. Its name is given, or the parser would add a --no- form."""
    return typer.Option(name, help=text)


def takes(metavar: str, text: str, *names: str) -> Any:
    """An option with a value, by default named after its parameter."""
    return typer.Option(*names, metavar=metavar, help=text)


def operator_names(incomplete: str) -> list[str]:
    """For shell completion, which must run no code that merely lies in the folder."""
    from xref.ops import catalogue

    return sorted(name for name in catalogue.built_in() if name.startswith(incomplete))


def an_operator(text: str) -> Any:
    return typer.Argument(help=text, autocompletion=operator_names)


Shapes = Annotated[
    list[str] | None,
    takes("2,3", 'An input\'s shape, in order. One serves all; "" is a scalar.', "--shape"),
]
Dtypes = Annotated[
    list[str] | None,
    takes("DTYPE", "An input's dtype, in order. One serves all. Default: float32.", "--dtype"),
]
OutDtype = Annotated[
    str | None,
    takes("DTYPE", "The output's dtype, if not the operator's. A,B: one for each.", "--out-dtype"),
]
NibbleOrder = Annotated[
    Nibbles,
    typer.Option("--nibbles", help="Which half of a byte has the first of two 4-bit codes."),
]
Values = Annotated[
    list[str] | None,
    takes(
        "1,nan", "An input's values, in order, or a range: 0.5..2. Implies a 1-D shape.", "--values"
    ),
]
Attrs = Annotated[list[str] | None, takes("NAME=VALUE", "An attribute.", "--attr")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds the inputs that have no values.")]
Refs = Annotated[
    str | None, takes("A,B", "Names, or NAME@PYTHON. Default: numpy,torch,tf,jax.", "--refs")
]
Prefer = Annotated[
    str | None, takes("A,B", "The references to take the golden from, if right.", "--prefer")
]
MaxRank = Annotated[
    int | None, typer.Option(min=0, help="The target's limit: a higher rank is invalid.")
]
AllowDtypes = Annotated[
    str | None, takes("A,B", "The target's dtypes: any other is invalid.", "--allow-dtypes")
]
Timeout = Annotated[float, takes("SECONDS", "The limit for one attempt.")]
MaxMemory = Annotated[
    str | None,
    takes(
        "SIZE",
        "How much a worker may grow in one attempt, as 512M or 4G. "
        "Default: half of what the machine or the container has.",
        "--max-memory",
    ),
]
Names = Annotated[
    list[str] | None, takes("NAME", "Only the cases of this name.", "--case-name", "-t")
]
Precision = Annotated[
    str | None, takes("NAME", "Accept float32 products that are done in tf32 or hf32.")
]
Framework = Annotated[
    str | None,
    takes(
        "NAME",
        "A function's: torch, jax or numpy, or NAME@PYTHON. Default: its own.",
        "--framework",
    ),
]
Json = Annotated[bool, flag("--json", "Print JSON.")]
Strict = Annotated[bool, flag("--strict", "Exit with 1 on any finding.")]
TIMEOUT = 60.0
kept_engine: "Engine | None" = None  # where the command runs on warm workers


def listed(text: str | None) -> list[str]:
    return [item.strip() for item in (text or "").split(",") if item.strip()]


def is_function(name: str) -> bool:
    """Whether it is `file.py:function` or `module:function`, and not `aten::add` or a case file."""
    is_named = re.fullmatch(r"(.*\.py|[\w.]+):[^\W\d][\w.]*", name, re.DOTALL)
    return bool(is_named) and not os.path.exists(name)


def check_is_no_function(name: str, what: str) -> None:
    if is_function(name) or name.endswith(".py"):
        raise XrefError(
            f"{what} takes an operator of `xref ops`; a function goes with `xref compare --shape`, "
            "golden, check --reference, shrink and fuzz"
        )


def check_no_framework(framework: str | None) -> None:
    if framework:
        raise XrefError("--framework goes with a function; --refs chooses those that run")


def dtypes_in(texts: Sequence[str] | None) -> list[str]:
    return [dtypes.canonical(part) for text in texts or () for part in text.split(",")]


def parse_attributes(settings: list[str] | None) -> dict[str, Any]:
    attrs = {}
    for setting in settings or ():
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not (name and equals):
            raise XrefError(f"bad attribute {setting!r}: write NAME=VALUE")
        if name in attrs:
            raise XrefError(f"the attribute {name} is given twice")
        attrs[name] = _attribute_value(text)
    check_nesting(attrs)
    return attrs


def none_as_word(op: "Operator", attrs: dict[str, Any]) -> dict[str, Any]:
    """`none` is no value, unless it is among the attribute's choices, as in `reduction=none`."""
    worded = [a.name for a in op.signature.attributes.values() if "none" in get_args(a.annotation)]
    return attrs | {
        name: "none" for name in attrs if attrs[name] is None and name.lower() in worded
    }


def _attribute_value(text: str) -> Any:
    words = {"true": True, "false": False, "none": None, "null": None}
    if text.lower() in words:
        return words[text.lower()]
    as_json = re.sub(r",\s*]", "]", text.replace("(", "[").replace(")", "]"))
    for candidate in (as_json, f"[{as_json.removesuffix(',')}]" if "," in text else ""):
        try:
            return json.loads(candidate)
        except (ValueError, RecursionError):
            continue
    for parse in (int, float):
        try:
            return parse(text)
        except ValueError:
            continue
    return text


def parse_size(text: str) -> int:
    """Bytes from 512M, 4G or 1.5GiB. A bare number is in MiB."""
    match = re.fullmatch(r"(\d{1,19}(?:\.\d+)?)\s*(?:([kmgt])i?b?)?", text.strip().lower())
    if not match or float(match[1]) == 0:
        raise XrefError(f"bad size {text!r}: write it as 512M or 4G")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or "m"))


def parse_duration(text: str) -> float:
    plain = text.strip().lower()
    parts = re.findall(r"(\d+(?:\.\d+)?)([hms]?)", plain)
    if not parts or "".join(map("".join, parts)) != plain:
        raise XrefError(f"bad duration {text!r}: write it as 90s, 30m or 1h30m")
    return sum(float(number) * {"h": 3600, "m": 60}.get(unit, 1) for number, unit in parts)


def parse_shard(shard: str | None) -> tuple[int, int] | None:
    if shard is None:
        return None
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", shard.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise XrefError(f"bad shard {shard!r}: write it as I/N, with I from 1 to N")
    return int(match[1]), int(match[2])


def parse_thread_counts(threads: str | None) -> tuple[int, ...]:
    counts = listed(threads)
    if not all(count.isdecimal() and len(count) < 10 and int(count) > 0 for count in counts):
        raise XrefError(f"bad thread counts {threads!r}: write them as 1,2")
    return tuple(dict.fromkeys(map(int, counts)))


def engine_with(timeout: float = TIMEOUT, max_memory: str | None = None) -> "Engine":
    limits = limits_with(timeout, max_memory)
    from xref.engine import Engine

    engine = kept_engine or Engine()
    engine.limits = limits
    return engine


def limits_with(timeout: float, max_memory: str | None) -> "Limits":
    if not 0 < timeout < math.inf:
        raise XrefError(f"--timeout must be a positive number of seconds, not {timeout:g}")
    memory = {} if max_memory is None else {"memory": parse_size(max_memory)}
    from xref.runtime.pool import Limits

    return Limits(timeout, **memory)


def references_in(refs: str | None) -> list["Reference"]:
    from xref.runtime.pool import references_named

    if refs is not None and not listed(refs):
        raise XrefError("--refs names no reference")
    return references_named(None if refs is None else [r for r in listed(refs) if r != "exact"])


def fails_when_strict(result: "Comparison", refs: str | None) -> bool:
    """A finding, or a reference that was asked for and did not run, and so could have none."""
    absent = [
        not of_reference.attempts
        and (of_reference.status == "unavailable" or bool(of_reference.adapter_errors))
        for of_reference in result.references.values()
    ]
    return result.has_finding or lacks_a_reference(absent, refs)


def lacks_a_reference(absent: Sequence[bool], refs: str | None) -> bool:
    """Of those that run unasked, one is enough. A broken plugin may have held another."""
    from xref.runtime import plugins

    return bool(plugins.warnings) or (any(absent) and (refs is not None or all(absent)))


def target_with(max_rank: int | None, allow_dtypes: str | None) -> "Target":
    allowed = None if allow_dtypes is None else [dtypes.canonical(d) for d in listed(allow_dtypes)]
    from xref.engine import Target

    return Target(max_rank, allowed)
