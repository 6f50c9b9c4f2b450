"""Paddle's functions, each with the rule that makes a call of it a call of an operator."""

from xref.case_lines.table import elementwise, images, indexing, layout, linalg, nn, reduction
from xref.case_lines.table.common import Rule, Rules

# By their names after `paddle.`.
FUNCTIONS: Rules = {
    **elementwise.RULES,
    **indexing.RULES,
    **layout.RULES,
    **linalg.RULES,
    **reduction.RULES,
    **{f"nn.functional.{name}": rule for name, rule in {**nn.RULES, **images.RULES}.items()},
    "Tensor.sigmoid": nn.RULES["sigmoid"],
}
_OPERATORS: Rules = {**elementwise.OPERATORS, **indexing.OPERATORS}


def rule_for(api: str) -> Rule | None:
    """A method is the function of its name, and `abs_` gives in place what `abs` gives."""
    name = api.removeprefix("paddle.")
    function = name.removeprefix("Tensor.")
    names = (name, function, function.removesuffix("_"))
    return _OPERATORS.get(name) or next((FUNCTIONS[n] for n in names if n in FUNCTIONS), None)
