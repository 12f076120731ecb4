import pytest

from gpu.conftest import driver

__all__ = ["driver"]


@pytest.fixture(autouse=True)
def cache():
    """These tests share one, since they are not about it and measure the same libraries."""
