"""The shop's page, in a real browser."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.live import need, pricer
from tests.manager.conftest import ODD

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
expect.set_options(timeout=60_000)


def test_search_sort_and_opening_a_product_at_desktop_and_phone_widths(traded, tmp_path):
    need(chromium := shutil.which("chromium"), "chromium")
    path = tmp_path / "report.html"
    assert pricer("report", "--state", traded, "--out", path).returncode == 0
    status = json.loads(pricer("status", "--state", traded, "--json").stdout)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        for width in (1200, 360):
            page, noise = browser.new_page(viewport={"width": width, "height": 800}), []
            for event in ("console", "pageerror", "dialog", "request"):
                page.on(event, lambda what, noise=noise: noise.append(getattr(what, "url", what)))
            page.goto(path.as_uri())
            use(page, status)
            assert noise == [path.as_uri()]


def use(page, status):
    lines, names = status["period"]["products"], page.locator(".products td button")
    expect(page.locator(".figure")).to_have_text(
        f"{status['shop']['extra_margin']['estimate']:+,.0f} USD"
    )
    expect(page.locator("#timeline svg")).to_have_count(2)
    expect(page.locator("#timeline")).to_contain_text(
        f"In all, {status['shop']['total_revenue']:,.0f} against"
    )
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    expect(names.first).to_have_text(lines[0]["product"])
    page.locator("#products").get_by_role("button", name="Show more").click()
    expect(names).to_have_count(len(lines))
    for pick in (max, min):
        page.locator("#products th").get_by_text("Price", exact=True).click()
        price = pick(line["price"] for line in lines)
        expect(page.locator(".products td").nth(2)).to_have_text(f"{price:.2f}")

    page.get_by_label("Search").fill("ONERROR")
    assert names.all_text_contents() == [ODD]
    names.click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("25% below its list price. That is the promotion “Weekend”")
    expect(dialog.locator("svg")).to_have_count(2)
    assert (dialog.locator("h2").text_content(), page.locator("img").count()) == (ODD, 0)
    assert dialog.bounding_box()["width"] <= page.viewport_size["width"]
    dialog.get_by_role("button", name="Close").click()

    page.get_by_label("Search").fill(lines[0]["product"])
    names.first.click()
    expect(dialog).to_contain_text(f"price is {lines[0]['price']:.2f}")


@pytest.mark.parametrize("settings", ["", "list_price = 20"])
def test_a_shop_that_has_sold_nothing_has_a_page_too(tmp_path, settings):
    (tmp_path / "shop.toml").write_text(f"[products.tea]\nprices = [10, 20]\n{settings}")
    for command in ("reprice --catalog shop.toml", "report", "status", "history tea"):
        done = pricer(*command.split(), "--state", "state", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert "from 0 units" in (tmp_path / "report.html").read_text()
