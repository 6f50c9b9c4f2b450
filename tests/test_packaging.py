"""The wheel holds all three source roots and works away from the checkout."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder


def test_the_wheel_runs_its_own_cases(tmp_path):
    (wheel,) = WheelBuilder(str(Path(__file__).parents[1])).build(directory=str(tmp_path))
    zipfile.ZipFile(wheel).extractall(site := tmp_path / "site")
    templates = Path(__file__).parents[1] / "src/xref/report/templates"
    assert sorted(os.listdir(site / "xref/report/templates")) == sorted(os.listdir(templates))
    # -S leaves out the editable install's .pth file, and so the checkout.
    path = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
    command = [sys.executable, "-S", "-m", "xref", "run", site / "xref_cases", "--json"]

    ran = subprocess.run(
        [*command, "--refs", "numpy", "-t", "sum_bfloat16_ones"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )

    assert json.loads(ran.stdout)["references"]["numpy"]["status"] == "wrong", ran.stderr


def test_the_manual_shows_the_layers_that_are_enforced():
    root = Path(__file__).parents[1]
    contracts = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["importlinter"]
    (layers,) = (c["layers"] for c in contracts["contracts"] if c["name"] == "layers")
    rows = re.findall(r"^\| (`\w+`.*?) \|", (root / "docs" / "architecture.md").read_text(), re.M)

    assert [row.replace("`", "").replace(",", " |") for row in rows] == layers
