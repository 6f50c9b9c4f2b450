"""Verdicts from earlier runs, by all that decides one: xref's code, the inputs and the answer.

No framework has a part in the key. It is run each time, and what it returns is looked up.
"""

import hashlib
import json
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import msgspec
import psutil

import xref
from xref.base import config
from xref.base.arrays import dtype_of
from xref.base.caches import CacheFolder
from xref.base.limits import SizeLimit
from xref.engine.machine import describe_machine
from xref.engine.solution import Known, OutputForm
from xref.engine.user_files import digest_of
from xref.records.case import Case
from xref.records.result import Verdict
from xref.runtime import plugins
from xref.spec import Operator
from xref.spec.problem import Problem, Typing

FOLDER = CacheFolder("verdicts", SizeLimit("XREF_VERDICT_CACHE_MIB", 256))
_MOST_VERDICTS = 64  # of one case, since a reference's bits may change each time


class Entries:
    """What is known of some cases. It grows as they are judged."""

    def __init__(self, stored: dict[str, Any]) -> None:
        self._stored = stored
        self._used: dict[str, Known] = {}

    def about(self, case: Case, problem: Problem) -> Known | None:
        """None where a plugin's formula may take part, as that can depend on any file."""
        theirs = _plugins_operators(config.active().plugins)
        if problem.op.name in theirs or (case.graph and theirs):
            return None
        digest = hashlib.sha256(json.dumps(case.to_json()).encode())
        for _, array in problem.tensors():
            digest.update(f"{dtype_of(array)}{array.shape}{array.strides}".encode())
            digest.update(array.tobytes())
        if (key := digest.hexdigest()) not in self._used:
            self._used[key] = _known_from(self._stored[key]) if key in self._stored else Known()
        return self._used[key]

    def to_json(self) -> dict[str, Any]:
        return {key: _as_json(known) for key, known in self._used.items()}


@contextmanager
def entries(name: str) -> Iterator[Entries]:
    """Those of one group of cases. The cases that are no longer in the group are dropped."""
    key = [_judge(), name]
    stored = (FOLDER.read(key) if _runs_what_is_on_disk(len(sys.modules)) else None) or {}
    yield (found := Entries(stored))
    if (now := found.to_json()) != stored and _runs_what_is_on_disk(len(sys.modules)):
        FOLDER.write(key, now)


def _as_json(known: Known) -> dict[str, Any]:
    latest = list(known.verdicts.items())[-_MOST_VERDICTS:]
    return {
        **vars(known),
        "typing": known.typing and asdict(known.typing),
        "forms": [{**vars(form), "shape": list(form.shape)} for form in known.forms],
        "verdicts": {fingerprint: verdict.to_json() for fingerprint, verdict in latest},
    }


def _known_from(written: dict[str, Any]) -> Known:
    typing, forms = msgspec.convert(
        [written["typing"], written["forms"]], tuple[Typing | None, list[OutputForm]]
    )
    verdicts = {bits: Verdict.from_json(facts) for bits, facts in written["verdicts"].items()}
    return Known(written["objection"], typing, forms, written["refusal_is_open"], verdicts)


@cache
def _plugins_operators(files: tuple[Path, ...]) -> set[str]:
    return {op.name for _, op in plugins.members(Operator, files)}


def _judge() -> list[object]:
    """All but the case and the answer that a verdict depends on."""
    limits = sorted(pair for pair in os.environ.items() if pair[0].startswith("XREF_MAX_"))
    return [_installation(config.active().plugins), limits]


@cache
def _installation(plugin_files: tuple[Path, ...]) -> str:
    digests = []
    for file in (*_sources(), *plugin_files):
        with suppress(OSError):
            digests.append([file.name, digest_of(file)])
    facts = [digests, describe_machine(), platform.libc_ver()]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


@lru_cache(1)
def _runs_what_is_on_disk(modules: int) -> bool:
    """Whether no source is newer than this process. Only an import can change what it runs."""
    try:
        newest = max(file.stat().st_ctime for file in _sources())
    except (OSError, ValueError):
        return False
    return bool(newest < psutil.Process().create_time())


def _sources() -> list[Path]:
    return sorted(Path(xref.__file__).parent.rglob("*.py"))
