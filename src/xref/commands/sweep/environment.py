"""What the machines of one sweep must have in common."""

from collections.abc import Iterator

from xref.commands.sweep.records import Json

_OF_A_REFERENCE = ("version", "device", "mode", "variables", "tf32")


def difference(first: Json, second: Json) -> str | None:
    """What `second` has that makes its results not those of `first`. The processor may differ."""
    ours, theirs = dict(_facts(first)), dict(_facts(second))
    for name in {**ours, **theirs}:
        if ours.get(name) != theirs.get(name):
            return f"{name} {theirs.get(name) or 'none'}, and not {ours.get(name) or 'none'}"
    return None


def _facts(environment: Json) -> Iterator[tuple[str, object]]:
    yield "xref", environment["xref"]
    for name, found in environment["references"].items():
        yield from ((f"{name}'s {fact}", found.get(fact)) for fact in _OF_A_REFERENCE)
    for name, digest in environment.get("plugins", {}).items():
        yield f"{name} with the digest", digest[:12]
