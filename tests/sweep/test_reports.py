"""The reports of a sweep. The page is tried in Chromium."""

import ast
import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import sweeping
from playwright.sync_api import expect
from sweeping import sweep

from support import xref


def test_the_page_leads_from_the_map_to_the_script(quiet, opened, tmp_path):
    report, folder = quiet
    xref("report", "--html", tmp_path / "report.html", cwd=folder)

    page = opened(tmp_path / "report.html")

    expect(page.locator("h2")).to_contain_text(["lost in 16 bits, on ordinary input"])
    shown = [entry for entry in report["entries"] if entry["section"] in ("ordinary", "narrow")]
    expect(page.locator(".entry")).to_have_count(len(shown))
    page.get_by_label("Search").fill("overflow/reduction")
    expect(page.locator(".part > summary")).to_have_text(["Wrong on extreme input only (1)"])
    expect(page.locator(".entry")).to_have_count(1)
    page.get_by_label("Search").fill("")
    page.get_by_role("button", name="Coverage").click()
    page.get_by_label("Reference").select_option("numpy")
    cell = page.get_by_title("sum, bfloat16")
    expect(cell).to_have_text("X")
    cell.click()
    page.locator("aside summary", has_text="accumulation/reduction").click()
    expect(page.locator("aside pre").last).to_contain_text("import numpy as np")


def test_an_overflow_does_not_paint_the_map_red(opened, tmp_path):
    flags = ("--ops", "mean", "--dtypes", "f64", "--refs", "numpy", "--html", "r.html")
    assert "numpy/wrong/overflow/reduction-family" in str(sweep(tmp_path, *flags)["entries"])

    page = opened(tmp_path / "r.html")
    page.get_by_role("button", name="Coverage").click()

    expect(page.get_by_title("mean, float64")).to_have_class("partial")
    page.get_by_label("Reference").select_option("numpy")
    expect(page.get_by_title("mean, float64")).to_have_class("extreme")


def test_reports_open_with_what_is_new_since_the_last_run_and_show_the_trend(
    moody, opened, tmp_path
):
    for faults in ("negative", "", "positive"):
        moody(faults)

    ran = xref("report", "--html", "r.html", "--markdown", "r.md", cwd=tmp_path)

    for text in (ran.stdout, (tmp_path / "r.md").read_text()):
        titles = ["New since the run of", "No reference is right on ordinary", "own function"]
        assert sorted(titles, key=text.index) == titles and "moody/wrong/wrong_value/pos" in text
    page = opened(tmp_path / "r.html")
    expect(page.locator("h2")).to_contain_text(titles)
    page.get_by_role("button", name="Trend").click()
    rows = [row.split("\t") for row in page.locator(".trend tr").all_inner_texts()]
    columns = {
        name: [int(n or 0) for n in cells] for name, *cells in list(zip(*rows, strict=True))[1:-1]
    }
    assert columns["holes"] == [1, 0, 1] and columns["findings"][1] == 0
    assert columns["new"] == [columns["findings"][0], 0, 0]
    assert columns["gone"] == [0, columns["findings"][2], 0]


def test_a_bug_report_has_versions_the_expected_value_and_a_script_of_one_call(quiet):
    report, folder = quiet
    (finding,) = (f for f in report["findings"] if f["kind"] == "accumulation")

    text = xref("report", "--finding", finding["id"], cwd=folder).stdout

    script = re.search(r"```python\n(.*)```", text, re.S)[1]
    assert script == finding["script"] and script.count("def ") == 1
    assert re.search(r"return \[np\.(sum|mean)\(x, axis=", script)
    assert f"| NumPy | {np.__version__} |" in text and "The definition of" in text
    assert f"That gives {finding['verdict']['worst']['expected']}." in text


def test_advice_is_code_that_runs_without_xref_and_is_right(quiet):
    _, folder = quiet

    ran = xref("report", "--advice", "--ops", "sum", "--dtypes", "bf16", cwd=folder)

    assert "route native+widen" in ran.stdout and "is right on all" in " ".join(ran.stdout.split())
    use = "\ny = golden(np.ones((4096, 2), ml_dtypes.bfloat16), axis=0)\nprint(y.dtype, *y)"
    done = subprocess.run([sys.executable, "-c", ran.stdout + use], capture_output=True, text=True)
    assert done.stdout == "bfloat16 4096 4096\n" and "import xref" not in ran.stdout


def test_advice_is_withheld_when_its_code_is_not_right_today(moody, tmp_path):
    moody("", ops="negative")

    def advice(faults):
        flags = ("--plugin", "moody.py", "--advice", "--json")
        return json.loads(
            sweeping.xref("report", *flags, cwd=tmp_path, env={"FAULTS": faults}).stdout
        )

    assert advice("")["snippet"]["exceptions"] == []
    assert advice("negative")["snippet"] is None


def test_a_frameworks_words_stay_text(moody, opened, tmp_path):
    moody("", "--db", "before.db", ops="negative")
    files = ("--html", "r.html", "--junit", "r.xml", "--markdown", "r.md")

    finding, _ = moody("markup", "--baseline", "before.db", *files, ops="negative")["findings"]

    page = opened(tmp_path / "r.html")
    page.locator("summary", has_text=finding["id"]).first.click()
    expect(page.locator("details[open]").first).to_contain_text("</script><img src=x")
    assert page.title() == "xref sweep" and page.locator("img").count() == 0
    failure, _ = ElementTree.parse(tmp_path / "r.xml").iter("failure")
    assert "]]>" in failure.text
    assert "New (2)" in (tmp_path / "r.md").read_text()
    code = list(ast.walk(ast.parse(finding["script"])))
    assert "onerror" in finding["script"]
    assert not [node for node in code if isinstance(node, ast.Name) and "onerror" in node.id]


def test_a_references_name_stays_text_in_markdown_and_on_the_terminal(quiet, tmp_path):
    hostile = "numpy@/<b>|[x](y)\x1b[2J"
    flags = (
        "--ops",
        "exp",
        "--dtypes",
        "float16",
        "--refs",
        f"numpy,{hostile}",
        "--markdown",
        "r.md",
    )

    ran = xref("sweep", *flags, cwd=tmp_path)

    written = (tmp_path / "r.md").read_text().removeprefix("<!-- xref sweep -->")
    assert "unavailable" in written and not re.search(r"(?<!\\)[<\[\x1b]", written)
    assert "unavailable" in ran.stdout and "\x1b" not in ran.stdout
