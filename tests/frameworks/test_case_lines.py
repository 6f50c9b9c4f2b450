"""The rules for case lines, against real Paddle."""

import inspect

import pytest

import line_meanings
from paddle_lines import LINES
from xref.case_lines.table import FUNCTIONS


@pytest.fixture(scope="module")
def python(paddle):
    return paddle.name.partition("@")[2]


def test_paddle_answers_each_line_as_its_case_says(python):
    lines = [line for line, _, _ in LINES]

    found = line_meanings.standings(python, [line_meanings.posed(line) for line in lines])

    pairs = zip(lines, found, strict=True)
    assert {line: how for line, how in pairs if how[0] != line_meanings.SAME} == {}


def differences(rule, theirs):
    """A rule may lack parameters, which then make a line unread, but may not misplace one."""
    positions = [name for name, kind, _ in theirs if kind.startswith("POSITIONAL")]
    defaults = {name: default for name, _, default in theirs}
    for n, own in enumerate(inspect.signature(rule).parameters.values()):
        if own.kind is own.POSITIONAL_OR_KEYWORD and positions[n : n + 1] != [own.name]:
            yield f"{own.name} is not at {n}"
        default = defaults.get(own.name)
        if own.default != (tuple(default) if isinstance(default, list) else default):
            yield f"{own.name} is by default {default}"


def test_each_rule_has_the_parameters_and_defaults_of_paddles_function(python):
    calls = [(f"paddle.{name}", None, None) for name in FUNCTIONS]

    found = dict(zip(FUNCTIONS, line_meanings.in_paddle(python, calls), strict=True))

    wrong = {
        name: theirs if isinstance(theirs, str) else list(differences(FUNCTIONS[name], theirs))
        for name, theirs in found.items()
    }
    assert {name: how for name, how in wrong.items() if how} == {}
