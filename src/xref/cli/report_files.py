"""The report files that a sweep and an audit write."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from xref.cli.options import flag, takes
from xref.errors import XrefError

Html = Annotated[Path | None, takes("FILE", "Write the report as one page.")]
Junit = Annotated[Path | None, takes("FILE", "Write JUnit XML.")]
Force = Annotated[bool, flag("--force", "Replace files that are no reports of xref.")]


@contextmanager
def reporting(
    command: str, junit: Path | None, others: Sequence[Path | None], force: bool
) -> Iterator[None]:
    """Checks the reports' places before the long work, and leaves no green JUnit file there."""
    from xref.files.output import check_writable, write_text
    from xref.report.junit import mark_of, suite, test

    title = f"xref {command}"
    replacing = force or mark_of(title)

    def fail(why: str) -> None:
        if junit and (junit.is_file() or not junit.exists()):  # a pipe gets one text
            write_text(junit, suite(title, [test(command, "problem 1", "error", why)]), replacing)

    for path in filter(None, (*others, junit)):
        check_writable(path, replacing)
    fail(f"The {command} has not finished.")
    try:
        yield
    except XrefError as error:
        with suppress(XrefError):
            fail(str(error))
        raise
