import shutil

import pytest

from tests.helpers import in_process


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    from tests.edge.console.browser import Page, launched

    downloads = tmp_path_factory.mktemp("downloads")
    with launched(request.param, downloads) as driver:
        yield Page(driver, downloads)


@pytest.fixture
def page(browser):
    browser.resize(1440, 810)
    yield browser
    failures = browser.run("localStorage.clear(); return window.failures")
    browser.driver.get("about:blank")
    assert not failures


@pytest.fixture(scope="session")
def unplaced(recording, tmp_path_factory):
    out = tmp_path_factory.mktemp("unplaced")
    in_process("process", recording, "--out", out)
    return out


@pytest.fixture
def out(unplaced, tmp_path):
    return shutil.copytree(unplaced, tmp_path / "<i>out")
