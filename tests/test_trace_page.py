"""The page of a model's calls, in Chromium."""

from collections import Counter

import numpy as np
import pytest
from playwright.sync_api import expect

from support import xref
from xref.base.calls import Site
from xref.commands.trace.collector import Collector
from xref.commands.trace.drift import DriftResult, ModuleDrift
from xref.commands.trace.results import Tally, TraceResult
from xref.engine import checked
from xref.numerics.gaps import Gap
from xref.records.case import Case, Input
from xref.records.result import Status
from xref.report.trace_page import trace_page

MARKUP = "</script><img src=x onerror=alert(1)>\"'&"
FAULTY = Site("softmax", "layers.61.attention", "infer.py:7")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """10,000 calls in 100 layers, of which one has dropped the last 5 of 37 elements."""
    collector = Collector(measures=True)
    x = np.random.default_rng(0).standard_normal((8, 37))
    y = (np.exp(x) / np.exp(x).sum(-1, keepdims=True) * (np.arange(37) < 32)).astype(np.float32)
    case = checked(Case("softmax", (Input(x.shape, "float32", array=x.astype(np.float32)),)))
    for n in range(9998):
        site = Site(f"op{n % 100}", f"layers.{n // 100}.{'attention' if n % 100 < 50 else 'mlp'}")
        collector.result.tallies[site] = Tally(
            1, Counter([Status.OK]), max_ulp=1, relative_error=1e-7
        )
        if n == 6120:
            collector.is_due(FAULTY, None)
            collector.add(FAULTY, None, case, collector.answer_to(case, [y]))
    collector.is_due(strange := Site(MARKUP, MARKUP, MARKUP), None)
    collector.leave(strange, None, MARKUP)
    path = tmp_path_factory.mktemp("trace") / "page.html"
    path.write_text(trace_page(collector.result, MARKUP, [MARKUP]))
    return path


@pytest.fixture
def page(path, opened):
    return opened(path)


def test_it_opens_on_the_first_wrong_call_with_its_map_and_few_rows(page):
    cells = page.locator("#finding-0 figure").first.locator("rect")
    rows = page.locator("#tree tbody tr")

    expect(page.locator("h1")).to_have_text(
        "The first wrong call is softmax in layers.61.attention."
    )
    expect(page.locator("#totals")).to_have_text("10,000 calls 1 wrong 9,998 ok 1 not judged")
    assert {*cells.evaluate_all("cells => cells.map(cell => cell.x.baseVal.value)")} == {
        *range(32, 37)
    }
    expect(rows.filter(has_text="infer.py:7")).to_contain_text("finding")
    assert rows.first.locator("td").all_inner_texts()[:5] == ["layers", "9999", "9999", "1", ""]
    assert rows.count() < 200


def test_names_stay_text(page):
    page.fill("#search", "onerror")

    expect(page.locator("#tree code")).to_have_text(MARKUP)
    expect(page.locator("#unjudged")).to_contain_text(MARKUP)
    assert (page.title(), page.locator("img").count()) == (f"xref: {MARKUP}", 0)


def test_the_tree_folds_and_filters(page):
    calls = page.locator("#tree code")

    page.click('#tree [value="layers.61"]')
    expect(calls).to_have_count(0)
    page.keyboard.press("Enter")
    expect(calls).to_have_count(21)
    page.click("#tree .more")
    expect(calls).to_have_count(51)
    page.fill("#search", "layers.7.mlp OP9")
    expect(calls).to_have_text([f"op{n}" for n in range(90, 100)])
    page.click("#finding-0 [data-site]")
    expect(page.locator("tr.chosen")).to_contain_text("softmax")
    page.check("#notable")
    expect(calls).to_have_text(["softmax", MARKUP])


def test_the_wrong_call_stands_out_in_the_chart_and_leads_to_the_tree(page):
    canvas = page.locator("canvas")
    x, y = canvas.evaluate("""canvas => {
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        const first = data.findIndex((red, n) => n % 4 === 0 && red > 150 && data[n + 1] < 40) / 4;
        return [first % canvas.width, Math.floor(first / canvas.width)];
    }""")

    assert (x / canvas.bounding_box()["width"], y < 60) == (pytest.approx(0.62, abs=0.03), True)
    canvas.hover(position={"x": x, "y": y})
    expect(page.locator("#tip")).to_contain_text("softmax in layers.61.attention")
    canvas.click(position={"x": x, "y": y})
    expect(page.locator("tr.chosen")).to_contain_text("infer.py:7")


def test_drift_has_a_table_that_opens_on_the_first_module_to_exceed(opened, tmp_path):
    rows = {
        (n, ""): ModuleDrift(
            f"h.{n}", "", n, Gap("bfloat16", 0.2 if n > 80 else 0.01, 0.01, 0.04), order=n
        )
        for n in range(100)
    }
    result = TraceResult({FAULTY: Tally(1, Counter([Status.OK]))}, drift=DriftResult(rows))
    (path := tmp_path / "page.html").write_text(trace_page(result, "infer.py", failure="it raised"))

    page = opened(path)
    first = page.locator("#drift .first")

    expect(page.locator("h1")).to_contain_text("exceed what rounding predicts is h.81")
    expect(page.locator("#failure")).to_contain_text("it raised")
    expect(page.locator("#drift tbody tr")).to_have_count(100)
    expect(first).to_be_in_viewport()
    assert first.inner_text().split() == ["h.81", "2.0e-01", "1.0e-02", "exceeds"]


def test_xref_trace_writes_it(opened, tmp_path):
    (tmp_path / "infer.py").write_text(
        "import os, torch\nos.chdir('..')\n"
        "torch.nn.Sequential(torch.nn.Softmax(-1))(torch.arange(99.0).sin())\n"
    )

    done = xref("trace", "infer.py", "--html", "page.html", cwd=tmp_path)
    row = opened(tmp_path / "page.html").locator("#tree tr", has_text="softmax")

    assert done.returncode == 0
    assert 0 < float(row.locator("td").nth(5).inner_text()) < 1e-6
