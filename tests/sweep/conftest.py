import os

import pytest
from sweeping import MOODY, SMALL, sweep


@pytest.fixture(scope="session")
def quiet(tmp_path_factory):
    """An undisturbed sweep, and the folder of its database."""
    folder = tmp_path_factory.mktemp("quiet")
    return sweep(folder, *SMALL), folder


@pytest.fixture
def moody(tmp_path):
    """Sweeps a library that has the faults named."""
    (tmp_path / "moody.py").write_text(MOODY)

    def run(faults, *flags, ops="negative,positive", dtypes="float32"):
        usual = ("--plugin", "moody.py", "--refs", "moody", "--ops", ops, "--dtypes", dtypes)
        return sweep(tmp_path, *usual, *flags, env={**os.environ, "FAULTS": faults})

    return run
