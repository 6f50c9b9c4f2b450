"""The shrinker, on cases that are plain lists."""

from xref.engine.shrink import shrink


def without_one(case, failure):
    return (case[:place] + case[place + 1 :] for place in range(len(case)))


def shrunk(most_runs, **options):
    runs = []

    def reproduce(case):
        runs.append(case)
        return case.index(7) if 7 in case else None

    return shrink([1, 1, 7, 3], 2, without_one, reproduce, most_runs, **options), runs


def test_it_ends_at_a_case_that_no_move_improves():
    smallest, runs = shrunk(100)
    assert smallest == ([7], 0)  # a failure that is falsy is a failure too
    assert len(runs) == len({tuple(case) for case in runs})


def test_it_stops_when_the_runs_are_spent():
    assert shrunk(1) == (([1, 7, 3], 1), [[1, 7, 3]])
    assert shrunk(0) == (([1, 1, 7, 3], 2), [])


def test_a_case_that_is_not_admitted_costs_no_run():
    smallest, runs = shrunk(2, admits=lambda case: case[:2] == [1, 1])
    assert smallest == ([1, 1, 7], 2)
    assert runs == [[1, 1, 3], [1, 1, 7]]
