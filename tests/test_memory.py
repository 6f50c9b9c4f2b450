"""Memory inside a cgroup, on folders laid out as the kernel's documentation describes them."""

import psutil
import pytest

from xref.base import limits
from xref.runtime.pool import Limits

MIB = 2**20


def v1(limit):
    stat = f"inactive_file 1\ntotal_active_file {4 * MIB}\ntotal_inactive_file {6 * MIB}"
    return {"limit_in_bytes": limit, "usage_in_bytes": 30 * MIB, "stat": stat}


def v2(limit):
    stat = f"anon {20 * MIB}\nactive_file {4 * MIB}\ninactive_file {6 * MIB}"
    return {"max": limit, "current": 30 * MIB, "stat": stat}


@pytest.fixture
def inside(tmp_path, monkeypatch):
    def lay_out(own, groups):
        monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
        monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
        if own:
            (tmp_path / "own").write_text(own + "\n")
        for folder, files in groups.items():
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
            for name, text in files.items():
                (tmp_path / folder / f"memory.{name}").write_text(f"{text}\n")

    return lay_out


@pytest.mark.parametrize(
    ("own", "groups"),
    [
        ("0::/", {"": v2(100 * MIB)}),
        ("0::/job/step", {"job": v2(100 * MIB), "job/step": v2("max")}),
        ("0::/job/a:b", {"job": v2(200 * MIB), "job/a:b": v2(100 * MIB)}),
        ("5:cpu:/\n4:memory:/job\n0::/", {"memory": v1(2**63 - 4096), "memory/job": v1(100 * MIB)}),
        ("4:memory:/docker/3f2a", {"memory": v1(100 * MIB)}),
    ],
)
def test_the_tightest_cgroup_sets_the_memory(inside, own, groups):
    inside(own, groups)
    assert limits.available_memory() == 80 * MIB
    assert Limits().memory == 50 * MIB


@pytest.mark.parametrize("own", [None, "0::/", "4:memory:/"])
def test_without_a_limit_the_memory_is_the_machines(inside, own):
    inside(own, {"": v2("max"), "memory": v1(2**63 - 4096)})
    assert 0 < limits.available_memory() <= limits.total_memory() == psutil.virtual_memory().total
