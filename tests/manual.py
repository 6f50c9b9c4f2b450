"""Reads the manual's code blocks, and follows them as a reader would.

A block's first line gives its language, and then options that a rendered page does not show:

    console     Each `$` command runs, and must print what follows it. `...` stands for any text.
    sh          Each command runs, and must succeed.
    pycon       It is a doctest.
    python      It runs.
    text        It is a diagram.
    file=NAME   It is saved for a later command. If the repository has that file, they are equal.
    add=FLAGS   These flags scale its commands down.
    parse-only  Its commands need what a test lacks, so they are only parsed.
"""

import doctest
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from xref.cli import parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^```(.*?)\n(.*?)^```", re.M | re.S)
_VERSIONS_AND_TIMES = re.compile(r"\b\d+\.\d+\.\d+(\+\w+)?|\b\d+\.\d+s\b")
_LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@dataclass(frozen=True)
class Block:
    language: str
    options: dict
    text: str


def blocks_of(page):
    for heading, text in _BLOCK.findall(page.read_text()):
        language, *options = shlex.split(heading) or [""]
        yield Block(language, dict(option.partition("=")[::2] for option in options), text)


def code_spans_in(text):
    return re.findall(r"`([^`]+)`", _BLOCK.sub("", text))


def follow(page):
    """Follows a page from top to bottom in the working directory."""
    names, unread = {}, set()
    for block in blocks_of(page):
        if name := block.options.get("file"):
            if (ROOT / name).exists():
                assert block.text == (ROOT / name).read_text(), name
            else:
                Path(name).write_text(block.text)
                unread.add(name)
        elif "parse-only" in block.options:
            for command in commands_in(block.text):
                parse(command)
        elif block.language == "python":
            exec(block.text, names)
        elif block.language == "pycon":
            example = doctest.DocTestParser().get_doctest(block.text, names, page.name, None, 0)
            assert not doctest.DocTestRunner(optionflags=_LOOSELY).run(example).failed
        elif block.language != "text":
            assert block.language in ("console", "sh"), f"nothing checks this:\n{block.text}"
            _run(block)
            unread = {name for name in unread if name not in f"{block.text} xref.toml"}
    assert not unread, "no command reads these files"


def commands_in(text):
    lines = text.replace("\\\n", " ").splitlines()
    return [command for line in lines if (command := line.partition("  #")[0].strip())]


def parse(command):
    program, *words = shlex.split(command)
    if program == "xref":
        parser().commands[words[0]].make_context(words[0], words[1:])
    elif program == "make":
        subprocess.run(["make", "--dry-run", *words], cwd=ROOT, check=True, capture_output=True)


def shell(command):
    return subprocess.run(command, shell=True, capture_output=True, text=True, timeout=300)


def _run(block):
    if block.language == "sh":
        for command in commands_in(block.text):
            ran = shell(f"{command} {block.options.get('add', '')}")
            assert ran.returncode == 0, f"{command}\n{ran.stdout}{ran.stderr}"
        return
    for step in re.split(r"^\$ ", block.text.replace("\\\n", " "), flags=re.M)[1:]:
        command, _, shown = step.partition("\n")
        ran = shell(command)
        want, got = (_VERSIONS_AND_TIMES.sub("N", text) for text in (shown, ran.stdout))
        matches = doctest.OutputChecker().check_output(want, got, _LOOSELY)
        assert matches and ran.returncode < 2, f"{command}\n{ran.stdout}{ran.stderr}"
