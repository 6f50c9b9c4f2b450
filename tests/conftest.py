import os
import platform
import shutil

import pytest

import preloaded
from xref.engine import Engine
from xref.runtime.pool import references_named

# The failures that the tests expect were seen with AVX2, and wider vectors take other code paths.
AS_ON_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

# They run only when named, as by `make test-frameworks` and `make test-legacy`.
collect_ignore = ["frameworks", "legacy"]


@pytest.fixture(scope="session", autouse=True)
def surroundings(tmp_path_factory):
    """No cache and no warm workers of the user's take part."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in AS_ON_AVX2.items() if platform.machine() == "x86_64" else ():
            patch.setenv(name, value)
        for name in ("XREF_CACHE_DIR", "XDG_RUNTIME_DIR"):
            patch.setenv(name, str(tmp_path_factory.mktemp("x")))
        preloaded.note_the_usual_environment()
        yield


@pytest.fixture(scope="session")
def engine():
    with Engine() as shared:
        yield shared


@pytest.fixture(scope="session")
def compare(engine):
    """Compares on the real frameworks, whose workers the whole run shares."""

    def run(case, refs=None, **options):
        return engine.compare(case, references_named(refs), **options)

    return run


@pytest.fixture(scope="module")
def browser():
    if not (CHROMIUM or os.environ.get("XREF_NEEDS_CHROMIUM")):
        pytest.skip("Chromium is not on the PATH")
    from playwright.sync_api import sync_playwright  # which tests/legacy runs without

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM or "chromium")


@pytest.fixture
def opened(browser):
    """Opens a file with no network, and fails on a script error or a request for anything else."""
    page, trouble = browser.new_context(offline=True).new_page(), []
    page.on("pageerror", trouble.append)

    def open_file(path):
        page.on("request", lambda r: r.url.startswith(path.as_uri()) or trouble.append(r.url))
        page.goto(path.as_uri())
        return page

    yield open_file
    assert trouble == []
