"""One finding of a sweep in words: a line for a list, and a bug report to send upstream."""

from collections.abc import Collection, Iterator, Sequence

from xref.commands.sweep.entries import entries_of
from xref.commands.sweep.sections import Section
from xref.commands.sweep.summary import Cell, Summary, SweepFinding
from xref.ops import catalogue
from xref.records.case import Case
from xref.records.kinds import OF_FORM
from xref.records.literals import Scalar, parse_scalar
from xref.records.result import Status
from xref.report.comparison import describe_case
from xref.report.markdown import fenced, plain, table
from xref.report.repeat import repeat_command
from xref.report.screen import option
from xref.report.verdict import counted, number

# What a finding of each section is, where the section has no heading above it.
LABELS = {
    Section.ORDINARY: "ordinary input",
    Section.CRASH: "crash or hang",
    Section.NARROW: "ordinary input, 16 bits",
    Section.EXTREME: "extreme input",
    Section.DOCUMENTED: "documented",
    Section.REFUSAL: "refusal",
    Section.CONVENTION: "convention",
    Section.COMPOSITION: "xref's composition",
    Section.IMPRECISE: "imprecise",
}
_NO_BUG = {
    Section.COMPOSITION: "This is a fault of xref's composition of several functions of {0}, and "
    "may be none of {0} itself. Do not report it unless one of those functions fails alone.",
    Section.NARROW: "It comes of working in 16 bits, which the makers of {0} may call expected.",
    Section.CONVENTION: "No standard settles this point, so {0} may mean it.",
    Section.IMPRECISE: "This error is no more than a sound kernel's, so it is no bug of {0}.",
}
_VECTOR_UNITS = ("AVX2", "AVX512F", "AVX512BF16", "AVX512FP16", "ASIMD", "SVE")
_WHY = {
    Status.ACCEPTS_INVALID: "The operator is not defined for this input, so an error is expected.",
    Status.UNSUPPORTED: "The operator is defined for this input, so a result is expected.",
    Status.CRASH: "A result or an error is expected, and not the end of the process.",
    Status.TIMEOUT: "A result or an error is expected. There was none in {timeout:g} s.",
    Status.MEMORY: "A result or an error is expected, in memory that fits the size of the input.",
}


def reach(cells: Collection[Cell]) -> str:
    def few(names: Sequence[str], plural: str) -> str:
        return ", ".join(names) if len(names) <= 3 else f"{len(names)} {plural}"

    ops, dtypes = (sorted({cell[part] for cell in cells}) for part in (0, 1))
    return f"{few(ops, 'operators')}; {few(dtypes, 'dtypes')}"


def symptom(finding: SweepFinding) -> str:
    """What it does, in a few words."""
    verdict = finding.verdict
    if not (worst := verdict.get("worst")):
        texts = [verdict.get("cause"), verdict.get("message")]
        return next(
            filter(None, texts[:: -1 if finding.example.kind in OF_FORM else 1]),
            str(finding.status),
        )
    want, got = parse_scalar(worst["expected"]), parse_scalar(worst["actual"])
    digits = next((n for n in (4, 9) if number(want, n - 1) != number(got, n - 1)), 17)
    inputs = [f"{name} = {_input(parse_scalar(x))}" for name, x in worst["inputs"].items()]
    place = f" at {', '.join(inputs)}" if inputs else ""
    return f"{number(got, digits)} instead of {number(want, digits)}{place}"


def _input(value: Scalar) -> str:
    """Short, unless that would turn it into a whole number that it is not."""
    short = parse_scalar(number(value, 4))
    return number(value, 17 if short != value and short.real % 1 == 0 else 4)


def evidence(finding: SweepFinding) -> list[str]:
    verdict, case = finding.verdict, Case.from_json(finding.case)
    lines = [describe_case(case), *(verdict[key] for key in ("cause", "message") if key in verdict)]
    if worst := verdict.get("worst"):
        given = "".join(f"{name} = {value}, " for name, value in worst["inputs"].items())
        lines.append(
            f"At {worst['index']}: {given}expected {worst['expected']}, got {worst['actual']}."
        )
    return lines


def caution(finding: SweepFinding) -> str:
    """Why it may be no bug of the framework's, or nothing."""
    if note := finding.note:
        return f"{finding.framework} documents this, in {note.source}: {note.says}"
    return _NO_BUG.get(finding.section, "").format(finding.framework)


def elsewhere(finding: SweepFinding) -> list[str]:
    """Where it shows beside its own section."""
    by_section = {s: [c for c, own in finding.cells.items() if own is s] for s in Section}
    others = {s: cells for s, cells in by_section.items() if cells and s is not finding.section}
    return [f"{reach(cells)} ({LABELS[section]})" for section, cells in others.items()]


def command_for(finding: SweepFinding) -> str:
    words = repeat_command(Case.from_json(finding.case))
    return " ".join([*words, option("--refs", finding.example.reference)])


def bug_report(summary: Summary, finding: SweepFinding) -> str:
    case, script = (
        Case.from_json(finding.case),
        finding.reproduction and finding.reproduction.script,
    )
    version = summary.run.environment["references"][finding.example.reference]["version"]
    subject = f"{finding.framework} {version}: {case.op} in {finding.cell[1]}"
    if finding.section is Section.COMPOSITION:
        subject = f"xref's composition on {subject}"
    link = " gives" if "worst" in finding.verdict or finding.example.kind in OF_FORM else "."
    parts = [f"# {plain(f'{subject}{link} {symptom(finding)}')}"]
    parts += [f"> {plain(note)}" for note in [caution(finding), _doubt(finding)] if note]
    parts += ["## To reproduce"]
    if script:
        parts += ["This script fails for as long as the fault exists.", fenced(script, "python")]
    else:
        parts += ["There is no script without xref for it.", fenced(command_for(finding), "sh")]
    parts += ["## What happens", *map(plain, evidence(finding))]
    parts += ["## What is expected, and why", *map(plain, _reasons(summary, finding, case))]
    parts += ["## Where it shows", *map(plain, _extent(summary, finding))]
    parts += ["## Versions", table(("item", "value"), _versions(summary, finding))]
    return "\n\n".join(parts) + "\n"


def _doubt(finding: SweepFinding) -> str:
    has_cleared = finding.reproduction and not finding.reproduction.confirmed
    return "It did not show again in a fresh process." if has_cleared else ""


def _reasons(summary: Summary, finding: SweepFinding, case: Case) -> Iterator[str]:
    if op := catalogue.operators().get(case.op):  # a plugin's may not be loaded
        yield f"The definition of {op.name}: {op.definition}"
        if op.derivation:
            yield f"That of {op.derivation.base.name}: {op.derivation.base.definition}"
    if worst := finding.verdict.get("worst"):
        yield (
            f"That gives {worst['expected']}. xref worked it out from these very inputs, without "
            "any framework and in a higher precision, and rounded it once."
        )
        error, bound = (abs(parse_scalar(worst[name])) for name in ("error", "bound"))
        if 0 < bound < error < float("inf"):
            yield f"The error is {error:.3g}. A sound kernel stays within {bound:.3g}."
    elif why := _WHY.get(finding.status):
        yield why.format(timeout=summary.run.environment.get("timeout", 0))
    keys, found = finding.planned.get(finding.cell), summary.run.environment["references"]
    right = [
        f"{summary.title_of(name)} {found[name]['version']}"
        for name in found
        if keys and keys <= summary.right_cases(finding.cell, name)
    ]
    if right:
        op_name, dtype = finding.cell
        yield f"On each case of {op_name} in {dtype} that shows it, these pass: {', '.join(right)}."


def _extent(summary: Summary, finding: SweepFinding) -> Iterator[str]:
    def listed(cells: Collection[Cell]) -> str:
        ops, dtypes = (", ".join(sorted({cell[part] for cell in cells})) for part in (0, 1))
        return f"{ops}, in {dtypes}"

    count = f"{counted(finding.count, 'case')}, {finding.ordinary} of them on ordinary input"
    yield f"The finding {finding.id} has {count}: {listed(finding.own_cells)}."
    if others := elsewhere(finding):
        yield f"It also shows in {', and in '.join(others)}."
    (entry,) = (e for e in entries_of(summary.ranked()) if any(f is finding for f in e.findings))
    if more := entry.cells - finding.own_cells:
        yield f"The same seems to happen in {listed(more)}."


def _versions(summary: Summary, finding: SweepFinding) -> Iterator[Sequence[str]]:
    environment = summary.run.environment
    facts = environment["references"][finding.example.reference]
    yield finding.framework, facts["version"]
    yield "device", facts.get("device", "cpu")
    yield from ((n, str(facts[n])) for n in ("mode", "threads", "cpu_capability") if n in facts)
    yield "platform", environment["platform"]
    wide = [name for name in environment.get("cpu_features", ()) if name in _VECTOR_UNITS]
    yield from [("vector instructions", " ".join(wide))] * bool(wide)
    if "python" not in facts:  # or these are not its own interpreter's
        yield "Python", environment["python"]
        libraries = environment.get("libraries", {})
        yield from ((name, libraries[name]) for name in ("numpy", "ml_dtypes") if name in libraries)
    yield from {**environment.get("environment", {}), **facts.get("variables", {})}.items()
    yield "xref", environment["xref"]
