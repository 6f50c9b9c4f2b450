"""Frameworks that need an environment of their own. `make test-frameworks` builds those."""

import os
from pathlib import Path

import pytest

from xref.runtime.pool import references_named


def _in_its_environment(name):
    python = Path(os.environ.get("ENVS", ".envs"), name, "bin", "python").absolute()
    assert python.exists(), f"{python} is absent: run make test-frameworks"
    return references_named([f"{name}@{python}"])[0]


@pytest.fixture(scope="session")
def paddle():
    return _in_its_environment("paddle")


@pytest.fixture(scope="session")
def mindspore():
    return _in_its_environment("mindspore")
