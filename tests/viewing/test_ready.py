"""Ready metrics in the dialog of metrics."""

import pytest
from analysis.test_ready import counted_run
from playwright.sync_api import expect

from support.commands import run
from viewing.browsing import visit


@pytest.mark.full
def test_the_chooser_offers_them(page, tmp_path):
    run("pyviewer", counted_run(tmp_path), "--html", tmp_path / "run.html")
    visit(page, (tmp_path / "run.html").as_uri(), "view=profile&tab=flat")
    page.click("#profile button.metric")
    expect(page.locator("#profile tr.ready", has_text="branch_miss_ratio")).to_contain_text("9.0%")
    page.get_by_label("Also show branch_miss_ratio").check()
    expect(page.locator("#profile .derived", has_text="25.0%").first).to_be_visible()

    page.get_by_label("Definition").fill("half = ipc / 2")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Also show ipc")).to_be_checked()
    page.get_by_label("Also show ipc").click()
    expect(page.locator("#profile dialog .wrong")).to_have_text("A later definition uses this one.")
    expect(page.get_by_label("Also show ipc")).to_be_checked()

    page.get_by_label("Also show branch_miss_ratio").uncheck()
    expect(page.locator("#profile [data-key='branch_miss_ratio.exclusive']")).to_have_count(0)
