"""The catalogue, and one operator's specification."""

from collections.abc import Mapping, Sequence

from xref.engine.inventory import ListedRoute
from xref.ops import catalogue
from xref.ops.qualified import FrameworkFunction
from xref.report.screen import Screen
from xref.spec import Latitude, Operator
from xref.spec.signature import REQUIRED

_NONFINITE = {
    Latitude.LIMIT: "With an infinite input, a NaN or infinity in place of the limit differs.",
    Latitude.CUSTOMARY: "With a NaN or infinite input, any other value differs.",
}


def show_catalogue(screen: Screen, ops: Sequence[Operator]) -> None:
    families: dict[str, list[str]] = {}
    for op in ops:
        families.setdefault(catalogue.family_of(op), []).append(op.name)
    screen.table(("family", "operators"), [(f, ", ".join(families[f])) for f in sorted(families)])
    screen.blank()
    screen.say(f"{len(ops)} operators. `xref ops NAME` shows one, with each framework's routes.")


def open_points(op: Operator) -> str:
    points = [op.open_points or _NONFINITE.get(op.nonfinite, "")]
    points += [] if op.signed_zero else ["The sign of a zero is not judged."]
    points += [f"Differs, and is not wrong, if {known.meaning}." for known in op.conventions]
    return " ".join(filter(None, points)) or "None."


def operator_json(
    op: Operator, routes: Mapping[str, Sequence[ListedRoute] | None]
) -> dict[str, object]:
    return {
        "name": op.name,
        "family": catalogue.family_of(op),
        "aliases": list(op.aliases),
        "references": [name for name, found in routes.items() if found],
        "signature": str(op.signature),
        "definition": op.definition,
        "dtypes": list(op.dtypes),
        "bound": op.accuracy.summary,
        "open_points": open_points(op),
    }


def show_operator(
    screen: Screen, function: FrameworkFunction, routes: Mapping[str, Sequence[ListedRoute] | None]
) -> None:
    op = function.op
    screen.say(f"{op.name}{op.signature}", hang=4, style="bold")
    screen.blank()
    facts = {
        f"as {function.name}": _departures(function),
        "definition": op.definition,
        "family": catalogue.family_of(op),
        "aliases": ", ".join(op.aliases),
        "dtypes": ", ".join(op.dtypes),
        "bound": op.accuracy.summary,
        "unspecified": open_points(op),
    }
    screen.table(("", ""), [(title, text) for title, text in facts.items() if text])
    rows: list[tuple[str, str, str]] = []
    for name, listed in routes.items():
        if not listed:
            rows.append((name, "-", "unavailable" if listed is None else "missing"))
        rows += [("" if n else name, r.name, _how(r)) for n, r in enumerate(listed or ())]
    if rows:
        screen.blank()
        screen.table(("reference", "route", "calls"), rows)


def _departures(function: FrameworkFunction) -> str:
    departure = function.departure
    parts = [
        f"{name} must be given" if value is REQUIRED else f"{name} defaults to {value!r}"
        for name, value in departure.defaults.items()
    ]
    parts += [f"with an axis it is {departure.with_axis}"] * bool(departure.with_axis)
    parts += [f"not for {', '.join(departure.other_dtypes)}"] * bool(departure.other_dtypes)
    parts += [f"not above rank {departure.max_rank}"] * bool(departure.max_rank)
    return "; ".join(parts)


def _how(route: ListedRoute) -> str:
    calls = ", ".join(route.calls) or "Python's operators"
    calls = f"autodiff of {calls}" if route.derive == "backward" else calls
    return f"{calls} ({route.why})" if route.why else calls
