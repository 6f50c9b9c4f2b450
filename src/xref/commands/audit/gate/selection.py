"""The goldens that one run of `xref audit` covers."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from xref.commands.audit.auditor import selected, switcher_among
from xref.commands.audit.discovery import NoGoldens, discover, place_of, scripts_in
from xref.commands.audit.gate.changes import ChangedScripts, repository_of
from xref.engine.golden.script import Golden
from xref.errors import XrefError
from xref.ops import catalogue


def select(
    targets: Sequence[str], op: str | None, changed_since: str | None, tell: Callable[[str], None]
) -> tuple[list[Golden], Path | None]:
    """Each golden once, and a script, changed or not, that switches TensorFlow to graph mode."""
    op = op and catalogue.find(op).name
    changes_in = cache(ChangedScripts)
    found: dict[object, Golden] = {}
    empty, scripts = [], []
    for target in targets:
        try:
            if changed_since is None:
                goldens = discover(target, op)
            else:
                place = place_of(target)
                changed = changes_in(repository_of(place), changed_since)
                goldens = discover(target, op, changed.reaches)
                scripts += scripts_in(place) if place.is_dir() else []
        except NoGoldens as error:
            empty.append(error)
            continue
        for golden in goldens:
            file = golden.file.parent.resolve() / golden.file.name
            found.setdefault((file, golden.function.name, golden.level, golden.name), golden)
    if len(empty) == len(targets):
        raise (
            empty[0] if len(empty) == 1 else XrefError("none of these folders has a golden script")
        )
    for skipped in empty:
        tell(str(skipped))
    goldens = list(found.values())
    if op and changed_since is not None:
        # A golden must not be taken for that operator's merely because no other has changed.
        every, _ = select(targets, op, None, lambda message: None)
        wanted = {(g.file, g.function.name, g.name): g for g in every}
        goldens = [wanted[k] for g in goldens if (k := (g.file, g.function.name, g.name)) in wanted]
    elif op and not (goldens := selected(goldens, op)):
        raise XrefError(f"no golden of {op} in {', '.join(targets)}; name one as FILE:FUNCTION")
    return goldens, switcher_among(scripts) if goldens else None
