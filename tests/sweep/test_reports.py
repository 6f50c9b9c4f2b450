"""The reports of a sweep. The page is tried in Chromium."""

import ast
import re
from xml.etree import ElementTree

from playwright.sync_api import expect

from support import xref


def test_the_page_leads_from_the_map_to_the_script(quiet, opened, tmp_path):
    report, folder = quiet
    xref("report", "--html", tmp_path / "report.html", cwd=folder)

    page = opened(tmp_path / "report.html")

    expect(page.locator("details")).to_have_count(len(report["findings"]))
    page.get_by_label("Search").fill("accumulation/reduction")
    expect(page.locator("details")).to_have_count(1)
    page.get_by_label("Search").fill("")
    page.get_by_role("button", name="Coverage").click()
    page.get_by_label("Reference").select_option("numpy")
    cell = page.get_by_title("sum, bfloat16")
    expect(cell).to_have_text("X")
    cell.click()
    page.locator("aside summary", has_text="accumulation/reduction").click()
    expect(page.locator("aside pre").last).to_contain_text("import numpy as np")


def test_a_frameworks_words_stay_text(moody, opened, tmp_path):
    moody("", "--db", "before.db", ops="negative")
    files = ("--html", "r.html", "--junit", "r.xml", "--markdown", "r.md")

    finding, _ = moody("markup", "--baseline", "before.db", *files, ops="negative")["findings"]

    page = opened(tmp_path / "r.html")
    page.locator("summary").first.click()
    expect(page.locator("details").first).to_contain_text("</script><img src=x")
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
