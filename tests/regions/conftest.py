import pytest

from regions.marking import build_marked


@pytest.fixture(autouse=True)
def cache():
    """These tests share one, since they are not about it and measure the same libraries."""


@pytest.fixture(scope="package")
def scenes(tmp_path_factory):
    return build_marked(tmp_path_factory.mktemp("scenes"), "scenes.c", "-fopenmp")
