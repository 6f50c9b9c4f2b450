"""`xref doctor`."""

from typing import Any

import typer

from xref.base import config
from xref.cli import options
from xref.cli.output import print_json


def doctor(refs: options.Refs = None, as_json: options.Json = False) -> None:
    """Show what is installed and how it behaves: configuration, plugins, versions, CPU, threads.

    \b
    xref doctor
    """
    from xref.engine.inventory import examine
    from xref.engine.machine import describe_machine
    from xref.report.screen import Screen
    from xref.runtime import plugins

    references = options.references_in(refs)
    with options.engine_with() as engine:
        found = examine(engine, references)
    machine = describe_machine()
    settings = config.active()
    names = (name for name, _ in plugins.loaded(settings.plugins))
    setup = {
        "configuration": settings.path and str(settings.path),
        "plugins": [name for name in names if not name.startswith("xref_adapters.")],
    }
    if as_json:
        print_json({"schema": 1, **setup, "machine": machine, "references": found})
    else:
        screen = Screen()
        screen.table(("", ""), [(name, _plainly(fact)) for name, fact in machine.items() if fact])
        screen.blank()
        screen.command([f"configuration: {settings.path or 'none'}"], indent=0)
        for plugin in setup["plugins"] or ["none"]:
            screen.command([f"plugin: {plugin}"], indent=0)
        for name, facts in found.items():
            screen.blank()
            screen.say(f"{name} {facts['version'] or 'is unavailable'}", style="bold")
            for title, fact in facts.items():
                if title not in ("version", "available", "install", "title"):
                    screen.say(f"{title.replace('_', ' ')}: {_plainly(fact)}", indent=2, hang=2)
            if "install" in facts:
                screen.command(["install:", facts["install"]])
    absent = [not facts["available"] for facts in found.values()]
    raise typer.Exit(int(not absent or options.lacks_a_reference(absent, refs)))


def _plainly(fact: Any) -> str:
    if isinstance(fact, dict):
        return ", ".join(f"{name} {_plainly(value)}" for name, value in fact.items())
    if isinstance(fact, bool):
        return "yes" if fact else "no"
    return " ".join(fact) if isinstance(fact, list) else str(fact)
