from pathlib import Path

import pytest
from hypothesis import settings

from gpu.report import gpu_report

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

pytest.register_assert_rewrite("support", "viewing.browsing")


@pytest.fixture(scope="session", autouse=True)
def _own_surroundings(tmp_path_factory):
    """Keeps the tests from the user's cache, register of trials and debuginfod servers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("DEBUGINFOD_URLS", raising=False)
        patch.setenv("HPCSCOPE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def cache(_own_surroundings, tmp_path_factory, monkeypatch):
    """An empty cache for each test, because many build the very same binary."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("HPCSCOPE_CACHE", str(folder))
    return folder


def pytest_addoption(parser):
    parser.addoption("--gpu-report", metavar="FILE", help="write what the tests on a real GPU found")


def pytest_terminal_summary(terminalreporter, config):
    if path := config.getoption("--gpu-report"):
        Path(path).write_text(gpu_report(terminalreporter.stats))
