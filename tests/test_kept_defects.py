"""Every kept defect is still found by running the frameworks."""

from importlib.resources import files
from pathlib import Path

import pytest

from xref.files.cases import read_cases

FILES = [Path(str(files("xref_cases") / f"{name}_defects.toml")) for name in ("linalg", "special")]
CASES = {entry.name: entry.case for entry in read_cases(FILES)}


@pytest.mark.parametrize("name", CASES)
def test_some_framework_is_wrong_and_no_adapter(compare, name):
    standings = compare(CASES[name]).references.values()

    assert any(attempt.status == "wrong" for s in standings for attempt in s.attempts)
    assert not any(standing.adapter_errors for standing in standings)
