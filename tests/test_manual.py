"""The manual's examples run, its links lead somewhere, and it leaves out no public name."""

import ast
import dataclasses
import inspect
import json
import os
import re
import sys

import operator_table
import pytest

from manual import PAGES, ROOT, blocks_of, code_spans_in, commands_in, follow, parse, shell
from support import sampled, xref
from xref import adapter, spec
from xref.cli import parser
from xref.spec.declare import Traits

DOCS = ROOT / "docs"
FINDINGS = re.findall(
    r"^\| ([a-z, ]+) \| (.*) \| `(.*)` \|$", (DOCS / "findings.md").read_text(), re.M
)


def for_each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def warm_shell(tmp_path_factory):
    """The commands share warm workers, and so import each framework once."""
    folder = tmp_path_factory.mktemp("bin")
    for name, module in {"xref": "-m xref", "pytest": "-m pytest", "python": ""}.items():
        (folder / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" {module} "$@"\n')
        (folder / name).chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        patch.setenv("XDG_RUNTIME_DIR", str(tmp_path_factory.mktemp("x")))
        shell("xref warm start --refs numpy").check_returncode()
        yield
        shell("xref warm stop")


@pytest.fixture
def in_a_clone(warm_shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("examples", "cases"):
        (tmp_path / folder).symlink_to(ROOT / folder)


@pytest.mark.parametrize(("references", "claim", "arguments"), sampled(FINDINGS, 2))
def test_a_finding_shows_as_it_is_listed(references, claim, arguments, in_a_clone):
    right, _, observed = (cell.partition(",")[0] for cell in claim.partition(" | "))
    status = right if right in ("crash", "timeout") else "wrong"
    arguments = arguments.replace("--timeout 5", "--timeout 1")

    ran = shell(f"xref compare {arguments} --refs {references.replace(' ', '')} --json")

    for result in json.loads(ran.stdout)["references"].values():
        first = result["attempts"][0]
        assert first["status"] == status
        if observed and status == "wrong":
            seen = [number(first["worst"][field]) for field in ("expected", "actual")]
            assert seen == pytest.approx([number(right), number(observed)], 4e-4, nan_ok=True)


def number(value):
    return float({"true": 1, "false": 0}.get(value, value))


# The page that stops the warm workers goes last.
@for_each_page(
    sorted((p for p in PAGES if any(blocks_of(p))), key=lambda p: "warm stop" in p.read_text())
)
def test_the_examples_run_as_shown(page, in_a_clone):
    follow(page)


@for_each_page([*PAGES, ROOT / "CHANGELOG.md"])
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        assert_exists(page.parent / target if target else page, anchor)


def test_the_pages_that_the_source_names_exist():
    files = (f for top in ("src", "adapters", "benchmarks") for f in (ROOT / top).rglob("*.py"))
    text = "\n".join(file.read_text() for file in files)
    for target, anchor in re.findall(r"\b(docs/[\w-]+\.md)#?([\w-]*)", text):
        assert_exists(ROOT / target, anchor)


def assert_exists(path, anchor):
    assert path.exists()
    if anchor:
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
        assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@for_each_page(PAGES)
def test_the_commands_and_paths_in_the_prose_exist(page):
    for span in code_spans_in(page.read_text()):
        if command := re.match(r"xref ([a-z]+)", span):
            flags = {flag for p in parser().commands[command[1]].params for flag in p.opts}
            assert set(re.findall(r"--[\w-]+", span)) <= {*flags, "--help"}, span
        for path in re.findall(r"(?:^| )((?:src|tests|benchmarks|examples|cases)/[\w/.-]*)", span):
            assert (ROOT / path).exists(), span


def test_every_command_has_an_example_in_its_help():
    for name, command in parser().commands.items():
        lines = commands_in(command.help.partition("\b")[2])
        examples = [re.split(" [>|] ", line)[0] for line in lines if line.startswith("xref ")]
        assert any(example.split()[1] == name for example in examples)
        for example in examples:
            parse(example)


def public_names_of(module):
    """What it defines, and what it exports with `import name as name`."""
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.ImportFrom):
            names = [alias.name for alias in node.names if alias.asname == alias.name]
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names = [target.id for target in getattr(node, "targets", None) or [node.target]]
        else:
            names = [node.name] if isinstance(node, ast.FunctionDef | ast.ClassDef) else []
        yield from (name for name in names if not name.startswith("_"))


def fields_of(*records):
    return [field.name for record in records for field in dataclasses.fields(record)]


PUBLIC_NAMES = {
    "spec.md": [
        *spec.__all__,
        *(f"m.{name}" for name in public_names_of(spec.m)),
        *(n for n, rule in vars(spec.accuracy).items() if isinstance(rule, spec.accuracy.Rule)),
        *spec.Latitude.__members__,
        *Traits.__annotations__,
        *fields_of(spec.Output, spec.Claim),
    ],
    "add-adapter.md": [
        *public_names_of(adapter),
        *fields_of(adapter.Adapter, adapter.Reference, adapter.BitView, adapter.Mode),
    ],
}


@pytest.mark.parametrize("page", PUBLIC_NAMES)
def test_every_public_name_is_documented(page):
    code = " ".join(code_spans_in((DOCS / page).read_text()))

    assert [n for n in PUBLIC_NAMES[page] if not re.search(rf"\b{re.escape(n)}\b", code)] == []


def test_the_operator_table_is_current(engine):
    assert operator_table.page(engine) == operator_table.PAGE.read_text(), "run `make docs`"


def test_the_shell_completes_operator_names():
    asking = {
        "_XREF_COMPLETE": "complete_bash",
        "COMP_WORDS": "xref compare avg_po",
        "COMP_CWORD": "2",
    }

    assert "avg_pool2d" in xref(env={**os.environ, **asking}).stdout.split()
