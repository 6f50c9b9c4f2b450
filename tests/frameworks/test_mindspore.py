import subprocess

import pytest

from adapter_checks import KNOWN
from xref.pool import references_named


def test_its_environment_has_numpy_1_26(mindspore):
    command = [mindspore.python, "-c", "import numpy; print(numpy.__version__)"]

    assert subprocess.check_output(command, text=True).startswith("1.26.")


@pytest.mark.parametrize("name", ["pool_strided_view", "mul_no_nan_six_dimensions"])
def test_it_runs_beside_the_four_main_references(engine, mindspore, name):
    result = engine.compare(KNOWN[name], [*references_named(None), mindspore])

    found = result.references[mindspore.name]
    assert (found.version, found.attempts[0].route, found.status) == ("2.10.0", "native", "ok")
    assert [standing.usable for standing in result.references.values()] == [True] * 5
