import pytest

from xref.engine import Engine
from xref.pool import references_named


@pytest.fixture(scope="session")
def engine():
    with Engine() as shared:
        yield shared


@pytest.fixture(scope="session")
def compare(engine):
    """Compares on the real frameworks, whose workers the whole run shares."""

    def run(case, refs=None, **options):
        return engine.compare(case, references_named(refs), **options)

    return run
