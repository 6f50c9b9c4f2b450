"""Conventions that follow from those of another operator."""

from dataclasses import replace

from xref.spec import Convention, Operator, backward


def gradient_conventions(op: Operator) -> list[Convention]:
    """The gradient of each other meaning of a forward operator."""
    return [
        replace(convention, formula=backward(replace(op, formula=convention.formula)).formula)
        for convention in op.conventions
        if convention.formula
    ]
