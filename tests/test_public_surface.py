"""The names, flags and JSON fields that programs rely on. They may be added to, and no more."""

import inspect
import json
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from support import xref
from xref.cli import parser
from xref.ops import catalogue

PINNED = json.loads((Path(__file__).parent / "data" / "public_surface.json").read_text())
GOLDEN = Path(__file__).parents[1] / "examples" / "goldens" / "defects" / "nan_handling.py"
COMMANDS = {
    "compare": "compare sum --shape 4096 --dtype bf16 --refs numpy",
    "call": "compare --call numpy=np.tanh --call numpy=np.sin --shape 3",
    "golden": "golden tanh --shape 3 --refs numpy --out made",
    "ops": "ops tanh --refs numpy",
    "doctor": "doctor --refs numpy",
    "audit": f"audit {GOLDEN} --dtypes float32",
    "check": "check --case case.json --actual out.npy --golden out.npy --method close",
    "sweep": "sweep --ops sum --dtypes bf16 --refs numpy",
    "ulp": "ulp tanh --dtype float8_e5m2 --refs numpy",
    "warm": "warm status",
}
FREE_KEYS = ("attrs", "inputs", "environment", "machine", "versions", "settings")


def flags():
    return {
        name: sorted(flag for p in command.params for flag in p.opts if flag.startswith("-"))
        for name, command in {"": parser(), **parser().commands}.items()
    }


def parameters_of(name):
    module, _, attributes = name.partition(":")
    member = import_module(module)
    for attribute in attributes.split("."):
        member = getattr(member, attribute)
    try:
        return list(inspect.signature(member).parameters)
    except (TypeError, ValueError):
        return []


def fields_of(document, prefix=""):
    if isinstance(document, list):
        return {field for item in document for field in fields_of(item, prefix)}
    if not isinstance(document, dict):
        return set()
    inner = (fields_of(v, f"{prefix}{k}.") for k, v in document.items() if k not in FREE_KEYS)
    return {prefix + key for key in document}.union(*inner)


def printed_fields(command, folder):
    case = {"op": "exp", "inputs": [{"shape": [3], "dtype": "float32"}]}
    (folder / "case.json").write_text(json.dumps(case))
    np.save(folder / "out.npy", np.zeros(3, np.float32))
    words = [str(GOLDEN) if w == "@" else w for w in command.replace(str(GOLDEN), "@").split()]
    return fields_of(json.loads(xref(*words, "--json", cwd=folder).stdout))


def test_the_flags_are_those_that_are_pinned():
    assert flags() == PINNED["flags"]


@pytest.mark.parametrize("name", PINNED["python"])
def test_a_python_name_keeps_its_parameters(name):
    pinned = PINNED["python"][name]

    assert parameters_of(name)[: len(pinned)] == pinned


@pytest.mark.parametrize("name", COMMANDS)
def test_no_json_field_is_lost(name, tmp_path):
    assert printed_fields(COMMANDS[name], tmp_path) >= set(PINNED["json"][name]) != set()


def test_an_operator_keeps_its_family_since_finding_ids_hold_it():
    pinned = json.loads((Path(__file__).parent / "data" / "families.json").read_text())
    families = {op: family for family, names in pinned.items() for op in names.split()}

    assert {op: catalogue.family_of(catalogue.find(op)) for op in families} == families
