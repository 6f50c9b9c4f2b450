"""The manual's examples are run, and those in each command's help are parsed."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import operator_table
import pytest

from support import xref
from xref.cli import parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These take long, or leave workers running. Other tests run their like.
ONLY_PARSED = re.compile(
    r"--exhaustive|--edge-cases|^xref (warm|run cases/$|audit examples/goldens( |$))"
    r"|^xref sweep (?!.*--refs numpy[, ](tf|--))"
)
OF_THE_READER = re.compile(
    "[Nn]o such|not a file|No module named|no Python module|does not exist|not found"
)


def blocks(page, languages):
    return re.findall(rf"^```(?:{languages})\n(.*?)^```", page.read_text(), re.M | re.S)


def commands_in(text):
    lines = (line.strip().removeprefix("$ ") for line in text.replace("\\\n", " ").splitlines())
    return [line for line in lines if re.match(r"xref [a-z]+(?: |$)", line)]


EXAMPLES = {page.name: commands_in("\n".join(blocks(page, "sh|console"))) for page in PAGES}
EXAMPLES["help"] = [
    line for c in parser().commands.values() for line in commands_in(c.help.partition("\b")[2])
]


@pytest.mark.parametrize("source", [source for source, lines in EXAMPLES.items() if lines])
def test_the_commands_run(source, tmp_path):
    for folder in ("examples", "cases"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    (tmp_path / "my_module.py").write_text("import numpy\nairy = numpy.sin")
    (tmp_path / "xref.toml").write_text('defaults.refs = "numpy"')  # the others are slow to start
    for line in EXAMPLES[source]:
        _, name, *words = shlex.split(re.split(r" [>|] ", line)[0], comments=True)
        own = [w for n, w in enumerate(words) if "--plugin" not in words[max(n - 1, 0) : n + 1]]
        parser().commands[name].make_context(name, own)
        if source != "help" and not ONLY_PARSED.search(line):
            ran = xref(name, *words, cwd=tmp_path)
            lacks_a_file = ran.returncode == 2 and OF_THE_READER.search(ran.stderr)
            assert (ran.returncode < 2 and "Traceback" not in ran.stderr) or lacks_a_file, line


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_python_examples_run(page, tmp_path):
    script = tmp_path / "test_example.py"
    script.write_text("\n".join([*blocks(page, "python"), "def test_it_loads(): ..."]))

    command = [sys.executable, "-m", "pytest", "-q", script]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert ran.returncode == 0, ran.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readmes_dump_is_right_and_its_golden_is_not():
    (line,) = (line for line in EXAMPLES["README.md"] if line.startswith("xref check"))

    ran = xref(*shlex.split(line, comments=True)[1:], cwd=ROOT)

    assert "The golden is at fault, and the device's output is right." in ran.stdout


def test_every_command_has_an_example():
    assert {line.split()[1] for line in EXAMPLES["help"]} == set(parser().commands)


def test_the_operator_table_is_current(engine):
    assert operator_table.page(engine) == operator_table.PAGE.read_text(), "run `make docs`"


def test_the_shell_completes_operator_names():
    asking = {
        "_XREF_COMPLETE": "complete_bash",
        "COMP_WORDS": "xref compare avg_po",
        "COMP_CWORD": "2",
    }

    assert "avg_pool2d" in xref(env={**os.environ, **asking}).stdout.split()
