"""The report in Firefox: what could differ between browsers. `test_report` checks the figures."""

import pytest
from marionette_driver import By

from tests.report import shop as corpus
from tests.report.browsers import FIREFOX, launch_firefox, wait_for_element
from tests.report.chunks import get_report_path
from tests.report.views import DESKTOP, PHONE, assert_view_is_readable, crawl_views, navigate_to

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not FIREFOX, reason="Firefox is not installed")]


@pytest.fixture(scope="module")
def page():
    with launch_firefox() as firefox_page:
        firefox_page.driver.set_window_rect(**DESKTOP)
        yield firefox_page


def click_element(page, tag, text):
    """Click the first element with `tag` that contains `text`, once there is one."""
    wait_for_element(page, tag, text)
    page.driver.find_element(By.XPATH, f"//{tag}[contains(., '{text}')]").click()


def list_texts(page, selector):
    return page.evaluate(
        "(selector) => [...document.querySelectorAll(selector)].map((node) => node.innerText)", selector
    )


@pytest.mark.parametrize("location", ["file", "S3"])
def test_an_alert_leads_to_complete_reviews_and_back_restores_the_view(page, shop, location, request):
    is_file = location == "file"
    page.goto(get_report_path(shop.out).as_uri() if is_file else request.getfixturevalue("s3_report_url"))
    click_element(page, "a", "Café Zoë")
    wait_for_element(page, "figcaption", "by quarter")
    page.driver.find_element(By.CSS_SELECTOR, ".alert input").send_keys("SÄDLY")
    assert set(list_texts(page, ".alert .text")) == {corpus.POOL_COMPLAINTS[2]}
    click_element(page, "summary", "Complete review")
    wait_for_element(page, ".review", "We booked on day")
    reviews = list_texts(page, ".review")

    page.evaluate("() => new Promise((resolve) => { onscrollend = () => resolve(); scrollTo(0, 400); })")
    navigate_to(page, "#/run")
    page.driver.go_back()
    wait_for_element(page, ".review")
    assert list_texts(page, ".review") == reviews
    assert set(list_texts(page, ".alert .text")) == {corpus.POOL_COMPLAINTS[2]}
    assert page.evaluate("() => scrollY") == 400


def test_every_view_fits_a_phone(page, shop, tmp_path):
    frame_path = tmp_path / "frame.html"  # Firefox's window cannot be as narrow as a phone
    size = f'width="{PHONE["width"]}" height="{PHONE["height"]}"'
    frame_path.write_text(f'<iframe {size} src="{get_report_path(shop.out).as_uri()}#/attention"></iframe>')
    page.goto(frame_path.as_uri())
    page.driver.switch_to_frame(0)
    wait_for_element(page, "h1")
    widths = {fragment: assert_view_is_readable(page, fragment)["viewportWidth"] for fragment in crawl_views(page, 2)}
    assert set(widths.values()) == {PHONE["width"]}
    visited_views = {fragment.removeprefix("#/").partition("?")[0] for fragment in widths}
    assert visited_views >= {"item", "item-topic", "compare", "topic", "rollup", "statement", "run"}
