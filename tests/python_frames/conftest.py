import pytest

from support.tools import build


@pytest.fixture(scope="session")
def python_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("python")


@pytest.fixture(autouse=True)
def surroundings(python_folder, monkeypatch):
    monkeypatch.setenv("HPCSCOPE_CACHE", str(python_folder / "cache"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


@pytest.fixture(scope="session")
def native_library(python_folder):
    return build(python_folder / "native.so", "python/native.c", flags=["-O2", "-g", "-shared", "-fPIC"])
