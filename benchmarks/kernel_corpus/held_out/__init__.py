"""The third of the corpus that is kept aside. Do not read or run it while tuning a judge."""

from kernel_corpus.held_out import known_operators, other_products, other_rows
from kernel_corpus.problem import Problem

HELD_OUT: tuple[Problem, ...] = tuple(
    problem for part in (known_operators, other_products, other_rows) for problem in part.problems()
)
