"""`torch.compile` needs a C++ compiler, and most of a minute."""

import json

from support import xref


def test_it_really_compiles(tmp_path):
    (tmp_path / "xref.toml").write_text(f"""
        [references.torch]
        mode = "compile"
        env.TORCHINDUCTOR_CACHE_DIR = "{tmp_path}/inductor"
        """)

    ran = xref("compare", "add", "--refs", "torch", "--timeout", "240", "--json", cwd=tmp_path)

    assert json.loads(ran.stdout)["references"]["torch"]["status"] == "ok"
    assert list((tmp_path / "inductor").rglob("*.so"))
