import pytest

from calls.instrumented import build_instrumented


@pytest.fixture(autouse=True)
def cache():
    """These tests share one, since they are not about it and measure the same libraries."""


@pytest.fixture(scope="package")
def scenes(tmp_path_factory):
    return build_instrumented(tmp_path_factory.mktemp("scenes") / "scenes", "scenes.c", flags=["-fopenmp"])
