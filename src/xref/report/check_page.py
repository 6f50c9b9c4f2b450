"""A check as one self-contained page, with a map of where the errors lie."""

from xref.commands.check.blame import Check, JudgedAnswer
from xref.report import check as words
from xref.report.comparison import describe_case
from xref.report.error_maps import Figure, figures_of
from xref.report.pages import render
from xref.report.verdict import error_in_ulps

MARK = "<!-- xref check -->"


def check_page(check: Check) -> str:
    sections = [_section(name, subject) for name, subject in words.subjects_of(check)]
    case = describe_case(check.case)
    return render("check.html", MARK, check=check, case=case, sections=sections, words=words)


def _section(name: str, subject: JudgedAnswer) -> tuple[str, str, list[Figure]]:
    verdict = subject.verdict
    heading = ", ".join(filter(None, [f"{name}: {verdict.status}", error_in_ulps(verdict)]))
    return heading, "\n".join(words.diagnosis(subject)), figures_of(subject)
