"""The goldens that one run of `xref audit` covers."""

from collections.abc import Callable, Sequence
from functools import cache

from xref.commands.audit.auditor import selected
from xref.commands.audit.discovery import NoGoldens, discover, place_of
from xref.commands.audit.gate.changes import ChangedScripts, repository_of
from xref.engine.golden.script import Golden
from xref.errors import XrefError
from xref.ops import catalogue


def select(
    targets: Sequence[str], op: str | None, changed_since: str | None, tell: Callable[[str], None]
) -> list[Golden]:
    """Each golden once."""
    op = op and catalogue.find(op).name
    changes_in = cache(ChangedScripts)
    found: dict[object, Golden] = {}
    empty = []
    for target in targets:
        try:
            if changed_since is None:
                goldens = discover(target, op)
            else:
                changed = changes_in(repository_of(place_of(target)), changed_since)
                goldens = discover(target, op, changed.reaches)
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
        every = select(targets, op, None, lambda message: None)
        wanted = {(g.file, g.function.name, g.name): g for g in every}
        goldens = [wanted[k] for g in goldens if (k := (g.file, g.function.name, g.name)) in wanted]
    elif op and not (goldens := selected(goldens, op)):
        raise XrefError(f"no golden of {op} in {', '.join(targets)}; name one as FILE:FUNCTION")
    return goldens
