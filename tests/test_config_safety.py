"""A configuration runs no code that the user did not ask for, and lifts no safeguard."""

import json
import os
import py_compile
import sys

import numpy as np
import pytest

from support import xref
from xref.base import config
from xref.cli import exit_code_of
from xref.errors import XrefError
from xref.runtime import plugins

STRANGER = 54321
SETTINGS = """
plugins = ["plugin.py"]
references.mine = { adapter = "numpy", python = "env/python" }
defaults.doctor.refs = "numpy@other/python"
defaults.compare.call = "numpy=call.py:f"
"""
NAMED = ["xref.toml", "plugin.py", "env/python", "other/python", "call.py"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Its plugin leaves the file `ran`."""
    for name in NAMED:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    (tmp_path / "xref.toml").write_text(SETTINGS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(config, "_active", None)
    monkeypatch.setattr(plugins, "warnings", [])
    return tmp_path


def give_away(path, monkeypatch):
    """Only root can, so for anyone else it is the user who changes."""
    if os.geteuid() == 0:
        os.lchown(path, STRANGER, -1)
    elif path.name.endswith(".toml"):
        monkeypatch.setattr(os, "geteuid", lambda: STRANGER)
    else:
        pytest.skip("only root can give a file away")


@pytest.mark.parametrize("name", NAMED)
@pytest.mark.parametrize("reason", ["another user", "anyone can write"])
def test_a_file_that_is_not_the_users_own_is_refused(folder, monkeypatch, capsys, name, reason):
    if reason == "another user":
        give_away(folder / name, monkeypatch)
    else:
        (folder / name).chmod(0o666)
    command = ["ops", "--refs", "exact", "tanh"]

    assert exit_code_of(command) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert name in line and reason in line
    assert exit_code_of([*command, "--no-config"]) == 0
    assert not (folder / "ran").exists()

    monkeypatch.setenv("XREF_SAFE_PATHS", f".:{folder}-other")
    assert exit_code_of(command) == 2
    monkeypatch.setenv("XREF_SAFE_PATHS", str(folder))
    assert exit_code_of(command) == 0 and (folder / "ran").exists()


def test_another_users_link_to_a_trusted_program_is_refused(folder, monkeypatch):
    (link := folder / "env/python").unlink()
    link.symlink_to(sys.executable)
    give_away(link, monkeypatch)

    with pytest.raises(XrefError, match="another user"):
        config.find()


def test_a_plugins_bytecode_must_be_the_users_own_too(folder):
    os.chmod(py_compile.compile(folder / "plugin.py"), 0o666)

    with pytest.raises(XrefError, match="anyone can write"):
        config.find()


def test_the_python_functions_refuse_it_too(folder, monkeypatch):
    from xref import assert_matches

    (folder / "xref.toml").unlink()
    (folder / "pyproject.toml").write_text('tool.xref.plugins = ["plugin.py"]')
    give_away(folder / "pyproject.toml", monkeypatch)
    monkeypatch.chdir(folder / "env")

    with pytest.raises(XrefError, match="another user"):
        assert_matches(np.zeros(1), "tanh", np.zeros(1))
    monkeypatch.setenv("XREF_NO_CONFIG", "1")
    assert_matches(np.zeros(1), "tanh", np.zeros(1))
    assert not (folder / "ran").exists()


def test_the_search_stops_at_the_repositorys_root(folder, monkeypatch):
    (folder / "clone/deep").mkdir(parents=True)
    monkeypatch.chdir(folder / "clone/deep")
    assert config.find().path == folder / "xref.toml"

    (folder / "clone/.git").touch()
    assert config.find().path is None
    (folder / "clone/xref.toml").touch()
    assert config.find().path == folder / "clone/xref.toml"


def test_a_file_gives_neither_force_nor_trust(folder, capsys):
    (folder / "xref.toml").write_text("[defaults]\nforce = true\nhtml = 'mine'\naudit.trust = true")
    (folder / "mine").write_text("kept")
    (folder / "golden.py").write_text(
        '__golden__ = {"kernel": {"neg": "f"}}\nimport subprocess\n'
        f"subprocess.run(['touch', {str(folder / 'ran')!r}])\ndef f(x, **_): return -x"
    )

    assert exit_code_of(["check", "--case", "case.json", "--actual", "out.bin"]) == 2
    assert "mine exists already" in (errors := capsys.readouterr().err)
    assert "force is ignored" in errors
    exit_code_of(["audit", "golden.py"])
    assert "trust is ignored" in capsys.readouterr().err and not (folder / "ran").exists()


def test_completion_loads_nothing(folder):
    asking = {"_XREF_COMPLETE": "complete_bash", "COMP_WORDS": "xref compare ta", "COMP_CWORD": "2"}

    assert "tanh" in xref(env={**os.environ, **asking}).stdout.split()
    assert not (folder / "ran").exists()


def test_doctor_names_the_file_and_the_plugins(folder, capsys):
    assert exit_code_of(["doctor", "--refs", "numpy", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["configuration"] == str(folder / "xref.toml")
    assert found["plugins"] == [str(folder / "plugin.py")]

    assert exit_code_of(["doctor", "--refs", "numpy,mine"]) == 1
    assert f"plugin: {folder / 'plugin.py'}" in capsys.readouterr().out


@pytest.mark.parametrize(
    "command",
    [
        "run case.json",
        "compare tanh",
        "compare signbit --edge-cases --dtype float16",
        "golden tanh --out bundle",
        "ulp tanh --dtype float16",
    ],
)
def test_strict_fails_when_a_reference_that_was_asked_for_did_not_run(folder, command):
    tensor = {"shape": [2], "dtype": "float32"}
    (folder / "xref.toml").unlink()
    (folder / "case.json").write_text(json.dumps({"op": "tanh", "inputs": [tensor]}))

    assert exit_code_of([*command.split(), "--strict", "--refs", "numpy@/no/python"]) == 1


def test_strict_fails_on_a_broken_plugin(folder):
    (folder / "broken.py").write_text("raise ValueError")
    command = ["compare", "tanh", "--strict", "--refs", "numpy", "--no-config"]

    assert exit_code_of(command) == 0
    assert exit_code_of([*command, "--plugin", "broken.py"]) == 1


def test_strict_fails_when_a_mistake_in_its_adapter_kept_a_reference_from_running(folder, capsys):
    (folder / "mine.py").write_text(
        "import numpy as np\nfrom xref.adapter import Adapter, Reference\n"
        "ADAPTER = Adapter('1', {'tanh': lambda x: misspelt(x)}, np.asarray, np.asarray)\n"
        "MINE = Reference('mine', 'Mine', f'{__name__}:ADAPTER', 'numpy')"
    )
    flags = ["--no-config", "--plugin", "mine.py", "--refs", "mine", "--strict"]

    assert exit_code_of(["compare", "tanh", *flags]) == 1
    assert "misspelt" in capsys.readouterr().out
