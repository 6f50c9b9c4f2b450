"""The file from which an exhaustive survey resumes."""

import json
from dataclasses import asdict
from pathlib import Path

import msgspec

from xref.commands.ulp.survey import UlpSurvey
from xref.engine.user_files import changed_file
from xref.errors import XrefError
from xref.files.output import write_text


def save(survey: UlpSurvey, file: Path) -> None:
    write_text(file, json.dumps(asdict(survey)), replacing=True)


def resumed(fresh: UlpSurvey, file: Path) -> UlpSurvey:
    try:
        stored = msgspec.convert(json.loads(file.read_text()), UlpSurvey)
    except (OSError, RecursionError, ValueError, msgspec.ValidationError) as error:
        raise XrefError(f"{file}: not the progress of an xref ulp run: {error}") from None
    if _task_of(stored) != _task_of(fresh):
        raise XrefError(f"{file} belongs to another run; remove it, or name another --state")
    if not stored.is_sound:
        raise XrefError(f"{file} is damaged: its counts and errors do not fit together; remove it")
    return stored


def what_has_changed(stored: UlpSurvey, fresh: UlpSurvey) -> str | None:
    if stored.setup != fresh.setup:
        return "a reference's version or setting"
    return changed_file(stored.user_files)


def _task_of(survey: UlpSurvey) -> str:
    """As text, in which a NaN among the attributes equals itself."""
    asked = survey.schema, survey.op, survey.dtype, survey.attrs, survey.exhaustive
    return json.dumps([asked, list(survey.references)], sort_keys=True)
