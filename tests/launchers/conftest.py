import pytest

from support.tools import build


@pytest.fixture(autouse=True)
def in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="package")
def app(tmp_path_factory):
    return build(tmp_path_factory.mktemp("plain") / "app", "launchers/rank.c", flags=["-O2", "-g", "-pthread"])
