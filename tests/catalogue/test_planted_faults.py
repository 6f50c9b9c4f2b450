"""A seeded sample of benchmarks/planted_faults.py, with each operator in its usual dtype."""

from planted_faults import trials
from support import OPERATORS, sampled
from xref.spec.cases import usual_dtype


def test_at_least_99_percent_of_planted_faults_are_caught():
    chosen = sampled(OPERATORS, 4)
    outcomes = {op.name: list(trials(op, usual_dtype(op), most_cases=2)) for op in chosen}

    assert [name for name, found in outcomes.items() if not any(t[2] for t in found)] == []
    missed = [(name, *t[:2]) for name, found in outcomes.items() for t in found if not t[2]]
    assert len(missed) <= 0.01 * sum(map(len, outcomes.values())), missed
