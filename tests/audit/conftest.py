import textwrap
from contextlib import closing

import pytest

from xref.commands.audit import AuditSettings, discover
from xref.commands.audit.auditor import audit_one
from xref.commands.audit.worker import Servers
from xref.runtime.pool import Limits


@pytest.fixture(scope="session")
def audit():
    """Audits a target's only golden. The whole run shares the fork servers."""
    with closing(Servers(Limits(), trust=False)) as servers:

        def run(named, dtypes="float32", op=None, **settings):
            (golden,) = discover(str(named), op)
            return audit_one(
                golden, AuditSettings(dtypes and dtypes.split(","), **settings), servers
            )

        yield run


@pytest.fixture
def script(tmp_path):
    def write(text, name="golden.py"):
        file = tmp_path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        header = "import numpy as np\n" if name.endswith(".py") else ""
        file.write_text(header + textwrap.dedent(text).lstrip("\n"))
        return file

    return write
