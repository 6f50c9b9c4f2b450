"""A check of a device's output, in words."""

from collections.abc import Iterator, Sequence

from xref.commands.check.blame import Check, JudgedAnswer
from xref.report.comparison import describe_case, describe_instabilities
from xref.report.screen import Screen, status_text
from xref.report.verdict import describe_verdict, error_in_ulps

RULING_COLUMNS = ("method", "verdict", "on the actual output")
ADVICE = "Try inputs on which less cancels, or a wider dtype."
_RULINGS = {True: "passes", False: "fails", None: "-"}


def conclusion(check: Check) -> str:
    if check.inputs_may_differ:
        return (
            "The output bears no relation to the answer. The inputs may differ: xref drew its "
            "own from the case's seed. Give the device's with --input."
        )
    if not check.conclusive:
        golden = " The golden is at fault." * (check.blame == "golden")
        return f"xref cannot tell whether the device's output is right. {ADVICE}{golden}"
    if check.blame == "none" and check.golden and not check.golden.verdict.conclusive:
        return "The device's output is right. xref cannot tell whether the golden is."
    if check.blame == "none" and check.golden is None:
        return "The device's output is right."
    return {
        "none": "Neither is at fault: the device's output and the golden are both right.",
        "actual": "The device is at fault"
        + (", and the golden is right." if check.golden else "."),
        "golden": "The golden is at fault, and the device's output is right.",
        "both": "Both are at fault: the device's output and the golden.",
    }[check.blame]


def subjects_of(check: Check) -> Iterator[tuple[str, JudgedAnswer]]:
    yield "actual", check.actual
    if check.golden:
        yield "golden", check.golden


def diagnosis(subject: JudgedAnswer) -> list[str]:
    sizes = [0 if output is None else output.size for output in subject.outputs]
    lines = describe_verdict(subject.verdict, sizes)
    if len(judged := subject.judged_outputs) < len(sizes):
        absent = [number for number in range(len(sizes)) if number not in judged]
        lines.append(f"Judged: {_outputs(judged)}. Left out: {_outputs(absent)}.")
    pattern = subject.pattern
    if pattern is None or pattern.off is None:
        return lines
    # A pattern that was found says more than the cause of the worst element does.
    rest = lines if pattern.name == "scattered" else lines[1:]
    return [f"Pattern {pattern.name}: {pattern.sentence}", *rest]


def _outputs(numbers: Sequence[int]) -> str:
    return f"output{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"


def unjudged(check: Check) -> str:
    first = len(check.actual.outputs)
    numbers = range(first, first + check.unjudged)
    return f"Not judged, as xref has no answer: {_outputs(numbers)}." if numbers else ""


def determinism(check: Check) -> str:
    if check.unsteady_elements:
        return (
            f"The {check.runs} runs are not bit-identical: {check.unsteady_elements} elements vary."
        )
    return f"The {check.runs} runs are bit-identical." if check.runs > 1 else ""


def ruling_rows(check: Check) -> list[tuple[str, str, str]]:
    return [(name, _RULINGS[ruled.passed], ruled.detail) for name, ruled in check.rulings.items()]


def show_check(screen: Screen, check: Check) -> None:
    screen.say(describe_case(check.case), hang=2, style="bold")
    screen.blank()
    rows = [
        (name, status_text(subject.verdict.status), error_in_ulps(subject.verdict))
        for name, subject in subjects_of(check)
    ]
    screen.table(("subject", "status", "error against the exact answer"), rows)
    for name, subject in subjects_of(check):
        if lines := diagnosis(subject):
            screen.blank()
            screen.section(name, lines)
    if check.rulings:
        screen.blank()
        screen.table(RULING_COLUMNS, ruling_rows(check))
    screen.blank()
    screen.say(unjudged(check))
    for line in describe_instabilities(check.instabilities or ()):
        screen.say(line, hang=2)
    screen.say(determinism(check))
    screen.say(conclusion(check), style="bold")
