import pytest

from viewing.browsing import chromium, strict_page


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with strict_page(browser) as page:
        yield page
