"""A category manager's tasks in the report, in Chromium."""

import json
import re
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

import whyrec as whyrec_package
from tests.report import shop as corpus
from tests.report.browsers import CHROMIUM, launch_chromium
from tests.report.chunks import get_report_path
from tests.report.shop import find_topic, select_opinions
from tests.report.views import DESKTOP, PHONE, assert_view_is_readable, crawl_views, navigate_to
from whyrec.cli import app
from whyrec.report import item_pages

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as chromium:
        yield chromium


@pytest.fixture
def page(browser):
    """Yield a new page, then assert that it logged no error and requested nothing but reports."""
    page = browser.new_page(viewport=DESKTOP)
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on(
        "request", lambda request: re.match(r"data:|.*/report[^/]*\.html", request.url) or errors.append(request.url)
    )
    yield page
    page.close()
    assert not errors


def open_report(page, location, view=""):
    page.goto(f"{get_report_path(location).as_uri()}#/{view}")
    expect(page.locator("h1")).to_be_visible()


def open_disclosure(scope, text):
    """Open the first disclosure in `scope` whose label has `text`, and return its content."""
    summary = scope.locator("summary", has_text=text).first
    summary.click()
    return summary.locator("xpath=following-sibling::div")


def find_card(page, title):
    return page.locator("section.card").filter(has=page.locator("h2", has_text=title))


def get_column(scope, label):
    return scope.locator(f'td[data-label="{label}"]')


def test_a_count_opens_to_key_points_sentences_and_complete_reviews(page, shop):
    topic = find_topic(shop, corpus.POOL_COMPLAINTS[0])
    review_count = select_opinions(shop, "cafe", topic, "negative")["review_id"].n_unique()
    key_point = shop["key_points"].filter(item_id="cafe", topic=topic, polarity="negative").row(0, named=True)
    open_report(page, shop.out, "item?id=cafe")
    count = open_disclosure(page.locator(".highlight"), f"{review_count} reviewers complain")
    sentences = open_disclosure(count, f"{key_point['label']} {key_point['review_count']} reviewers")
    expect(sentences.get_by_role("status")).to_have_text(f"1–10 of {key_point['review_count']} sentences")

    sentences.get_by_role("searchbox").fill("SADLY")
    members = shop["sentences"].filter(pl.col("sentence_id").is_in(key_point["sentence_ids"]))
    matches = members.filter(text=corpus.POOL_COMPLAINTS[2]).sort("reviewed_at", descending=True)
    expect(sentences.locator(".text")).to_have_text(matches["text"].to_list())
    sentences.get_by_role("button", name="Date").click()
    review = shop["reviews"].filter(review_id=matches["review_id"][0]).row(0, named=True)
    expect(sentences.locator("small").first).to_have_text(
        f"{review['reviewed_at']:%Y-%m-%d} · rated {review['rating']:g}"
    )
    complete_review = open_disclosure(sentences, "Complete review")
    expect(complete_review).to_have_text(review["text"])
    expect(complete_review.locator("mark")).to_have_text(corpus.POOL_COMPLAINTS[2])


def test_a_topic_that_is_no_highlight_opens_from_the_table_of_all_topics(page, shop):
    topics = set(shop["mentions"].filter(item_id="north").remove(polarity="neutral")["topic"])
    topic = min(topics - set(shop["highlights"].filter(item_id="north")["topic"]))
    open_report(page, shop.out, "item?id=north")
    links = find_card(page, "All topics").get_by_role("link")
    assert set(links.all_text_contents()) == topics
    links.get_by_text(topic, exact=True).click()
    expect(page.locator("h1")).to_have_text(f"{topic}, in Harbour Inn (north)")
    expect(page.locator("blockquote .text").first).to_have_text(
        select_opinions(shop, "north", topic, "positive").sort("reviewed_at", "sentence_id")["text"][-1]
    )


def test_an_alert_leads_to_its_sentences_and_a_chart_with_a_linear_time_axis(page, shop):
    alert = shop["rising_complaints"].filter(item_id="cafe").row(0, named=True)
    open_report(page, shop.out)
    expect(find_card(page, "Alerts")).to_contain_text("no dates (2 items)")
    page.locator(".alert h3 a", has_text="Café Zoë").click()
    expect(page.locator("h1")).to_contain_text(f"{alert['topic']}, in Café Zoë")
    expect(page.locator(".alert summary").first).to_have_text(f"{alert['recent_complaining']} recent complaints")
    assert page.locator(".alert .text").first.text_content() in corpus.POOL_COMPLAINTS

    expect(page.locator("figcaption")).to_contain_text("by quarter (150 reviews)")
    expect(page.locator(".legend")).to_contain_text(re.compile("praise.*complaints.*period of the alert.*gap"))
    positions = page.locator("rect.baseline").evaluate_all("bars => bars.map((bar) => bar.x.baseVal.value)")
    quarters = [(position - positions[0]) / (positions[1] - positions[0]) for position in positions]
    assert quarters == pytest.approx([0, 1, 2, 3, 8, 9, 10, 11, 12], abs=0.01)
    last_period = page.locator(".period title").last
    expect(last_period).to_contain_text(
        re.compile(rf"2022 Q1: 30 reviews.*Complaints: {alert['recent_complaining']} of", re.S)
    )


@pytest.mark.parametrize(
    ("changes", "heading", "destination"),
    [
        ({"item_id": None, "basis": "topic"}, ", in all items", ", in all items"),
        ({"basis": "rating", "topic": "overall", "sentence_ids": None}, "low ratings, in Café", "Café Zoë of Łódź"),
    ],
    ids=["category", "low ratings"],
)
@pytest.mark.slow
def test_other_kinds_of_alert_lead_to_their_reviews(page, shop, shop_copy, whyrec, changes, heading, destination):
    alerts = shop["rising_complaints"]
    (part_path,) = (shop_copy / "current" / "rising_complaints").glob("*.parquet")
    values = {name: pl.lit(value, alerts.schema[name]) for name, value in changes.items()}
    alerts.filter(item_id="cafe").with_columns(**values).write_parquet(part_path)
    open_report(page, Path(whyrec("report", shop_copy).out.strip()))
    page.get_by_role("link", name=heading).click()
    expect(page.locator("h1")).to_contain_text(destination)
    expect(page.locator("figure").first).to_be_visible()
    sentences = open_disclosure(page.locator(".alert"), "recent complaints")
    assert sentences.locator(".text").first.text_content() in corpus.POOL_COMPLAINTS


def test_compare_has_each_items_real_counts_for_every_topic(page, shop):
    open_report(page, shop.out, "item?id=cafe")
    page.get_by_role("link", name="Compare with rivals").click()
    page.get_by_role("link", name="Harbour Inn (south)").click()
    expect(page.locator("h1")).to_contain_text("beside Harbour Inn (south)")
    find_card(page, "Add a rival").get_by_role("link", name="Harbour Inn (north)").click()
    expect(page.locator("h1")).to_contain_text("beside 2 rivals")

    item_ids = ["cafe", "south", "north"]
    opinions = shop["mentions"].filter(pl.col("item_id").is_in(item_ids)).remove(polarity="neutral")
    standings = {}
    for polarity in ("negative", "positive"):
        rows = page.locator(f".comparison-{polarity} tbody tr").evaluate_all(
            "rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
        )
        assert {row[0] for row in rows} == set(opinions["topic"])
        for topic, *cells, standing in rows:
            expected = [select_opinions(shop, item_id, topic, polarity)["review_id"].n_unique() for item_id in item_ids]
            assert [int(cell.split()[0]) for cell in cells] == expected
            standings[polarity, topic] = standing
    assert standings["negative", find_topic(shop, corpus.POOL_COMPLAINTS[0])].endswith("worse")
    assert standings["negative", find_topic(shop, corpus.RARE_COMPLAINT)].endswith("better")
    assert standings["positive", find_topic(shop, corpus.RARE_COMPLAINT)].endswith("no clear difference")


def test_a_brand_has_counts_key_points_trends_and_rivals(page, shop):
    topic = find_topic(shop, corpus.STAFF_PRAISE[0])
    counts = shop["level_topics"].filter(level="brand", value="Acme", topic=topic).row(0, named=True)
    open_report(page, shop.out, "rollups")
    page.get_by_role("link", name="Acme").click()
    expect(page.locator("main > .note").first).to_contain_text("2 items · 270 reviews read")
    members = open_disclosure(find_card(page, "Complaints"), "dirty")
    assert open_disclosure(members, "Café Zoë").locator(".text").first.text_content() in corpus.POOL_COMPLAINTS
    find_card(page, "All topics").get_by_role("link", name=topic, exact=True).click()
    expect(page.locator("main > .note").first).to_contain_text(f"{counts['praising']} reviewers praise")
    expect(page.locator("figcaption")).to_contain_text("(270 reviews)")
    expect(get_column(find_card(page, "Most praised items"), "Item")).to_have_count(2)
    navigate_to(page, "#/compare?level=brand&id=Acme&other=Borealis")
    expect(page.locator(".comparison-positive")).to_contain_text(f"{counts['praising']} of 270")


def test_a_statement_has_all_its_wordings_and_leads_to_its_items_and_reviews(page, shop):
    statement = shop["explanations"].sort("size", descending=True).row(0, named=True)
    members = shop["explanation_members"].filter(explanation_id=statement["explanation_id"])
    open_report(page, shop.out, "statements")
    page.get_by_role("link", name=statement["text"], exact=True).click()
    wordings = find_card(page, "Wordings")
    expect(get_column(wordings, "Wording")).to_have_count(members["text"].n_unique())
    assert sum(map(int, get_column(wordings, "Copies").all_text_contents())) == len(members)
    items = find_card(page, "Items and reviews")
    expect(items.get_by_role("link")).to_have_count(statement["items"])
    expect(open_disclosure(open_disclosure(items, "reviews"), "Complete review")).to_contain_text("We booked on day")


def test_the_item_list_is_paged_sorted_and_searched_from_the_keyboard(page, shop):
    open_report(page, shop.out, "items")
    names = get_column(page, "Item")
    expect(page.get_by_role("status")).to_have_text("1–50 of 65 items")
    page.get_by_role("button", name="Next").click()
    expect(names).to_have_count(15)
    page.get_by_role("button", name="Reviews").click()
    expect(names.first).to_have_text("Café Zoë of Łódź")
    page.get_by_role("button", name="Reviews").click()
    expect(get_column(page, "Reviews").first).to_have_text("1")
    for query, expected in {
        "harbour": ["Harbour Inn (north)", "Harbour Inn (south)"],
        "HÄRBOUR borealis": ["Harbour Inn (south)"],
        "motel 1": ["Motel 1", *(f"Motel {number}" for number in range(2, corpus.FILLER_COUNT) if "1" in str(number))],
    }.items():
        page.get_by_role("searchbox").fill(query)
        assert (names.first.text_content(), set(names.all_text_contents())) == (expected[0], set(expected))

    page.get_by_role("searchbox").clear()
    page.keyboard.type("zoe lodz")
    expect(page.get_by_role("status")).to_have_text("1 matching item")
    while not page.evaluate("document.activeElement.matches('td a')"):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_be_focused()
    page.reload()
    expect(page.locator("h1")).to_have_text("Café Zoë of Łódź")
    page.evaluate("history.back()")
    expect(page.get_by_role("searchbox")).to_have_count(1)  # the item page has two
    expect(page.get_by_role("searchbox")).to_have_value("zoe lodz")


def test_back_restores_the_scroll_position_and_what_was_open(page, shop):
    open_report(page, shop.out, "item?id=cafe")
    card = page.locator(".highlight").filter(has_text=corpus.STAFF_PRAISE[2].lower()[:-1]).first
    sentences = open_disclosure(open_disclosure(card, "reviewers praise"), "All sentences")
    sentences.get_by_role("button", name="Next").click()
    review_text = open_disclosure(sentences, "Complete review").text_content()
    link = find_card(page, "All topics").get_by_role("link").last
    link.scroll_into_view_if_needed()
    scroll_position = page.evaluate("scrollY")
    link.click()
    expect(page.locator("h1")).to_contain_text(", in Café")
    assert page.evaluate("scrollY") == 0

    page.evaluate("history.back()")
    expect(sentences.locator(".review")).to_have_text(review_text)
    expect(sentences.get_by_role("status")).to_contain_text("11–20 of")
    assert page.evaluate("scrollY") == pytest.approx(scroll_position, abs=1)
    assert scroll_position > DESKTOP["height"]


@pytest.mark.parametrize("viewport", [PHONE, pytest.param(DESKTOP, marks=pytest.mark.slow)], ids=["phone", "desktop"])
def test_no_link_is_a_dead_end_and_every_view_fits_the_screen(page, shop, viewport):
    page.set_viewport_size(viewport)
    open_report(page, shop.out)
    empty_views = {fragment for fragment in crawl_views(page, 4) if assert_view_is_readable(page, fragment)["isEmpty"]}
    assert empty_views == {"#/users", "#/models"}  # of stages that have not run
    for fragment in ("#/item?id=undated", "#/compare?id=undated&other=cafe&other=north&other=south"):
        navigate_to(page, fragment)
        assert corpus.LONG_WORD in assert_view_is_readable(page, fragment)["text"]


@pytest.mark.slow
def test_the_models_have_conclusions_and_the_funnel_has_examples(page, demo):
    page.set_viewport_size(PHONE)
    open_report(page, demo.out, "models")
    example_count = len(demo["predictions"].filter(system="quote"))
    expect(find_card(page, "The quote selector")).to_contain_text("More accurate than its baseline: better on FMR")
    expect(find_card(page, "The quote selector")).to_contain_text(f"Tested on {example_count:,} held-out reviews")
    expect(find_card(page, "The default ranker")).to_contain_text(re.compile(r"Tested on [\d,]+ users"))
    for fragment in ("#/models", "#/users", "#/run"):
        navigate_to(page, fragment)
        assert not assert_view_is_readable(page, fragment)["isEmpty"]
    drop_count = page.locator(".step td", has_text="−").count()
    assert drop_count > 0
    expect(page.locator(".step .explanation", has_text=". Example: ")).to_have_count(drop_count)


def test_markup_in_reviews_and_ids_stays_text(page, shop):
    open_report(page, shop.out, "items")
    get_column(page, "Item").get_by_role("link", name="marquee").click()
    expect(page.locator("h1")).to_have_text(corpus.MARKUP)
    expect(open_disclosure(page.locator(".highlight"), "Complete review")).to_contain_text("$data")
    page.locator("main > .note").get_by_role("link", name="marquee").click()
    expect(find_card(page, "Items")).to_contain_text(corpus.MARKUP)
    expect(page.locator("#planted")).to_have_count(0)


@pytest.mark.slow
def test_an_item_has_its_summary_and_a_renamed_highlight_opens_to_its_sentences(page, shop_copy, whyrec, tmp_path):
    taxonomy = tmp_path / "taxonomy.toml"
    taxonomy.write_text('[topics]\npool = ["pool"]\n')  # the model may divide these complaints between two topics
    correction = "justify.corrections=[{item='cafe', topic='pool', rename='swimming'}]"
    settings = ("--set", f"aspects.taxonomy={taxonomy}", "--set", correction)
    whyrec("run", "--out", shop_copy, "--from", "aspects", "--to", "justify", *settings)
    expected = whyrec_package.open(shop_copy).get_page("cafe")
    (highlight,) = (row for row in expected["highlights"] if row["topic"] == "swimming")
    open_report(page, shop_copy, "item?id=cafe")
    expect(page.locator(".lead")).to_have_text(expected["summary"])
    expect(page.locator(".highlight h3")).to_contain_text([row["topic"] for row in expected["highlights"]])
    card = page.locator(".highlight").filter(has=page.locator("h3", has_text="swimming"))
    expect(card.locator(".text")).to_have_text([quote["text"] for quote in highlight["quotes"]])
    expect(card).to_contain_text(f"As published: {highlight['negative']} reviewers complain")
    expect(card.get_by_role("link")).to_have_count(0)
    label = next(row["label"] for row in highlight["key_points"] if row["polarity"] == "negative")
    sentences = open_disclosure(card.locator(".published"), label)
    assert sentences.locator(".text").first.text_content() in corpus.POOL_COMPLAINTS


@pytest.fixture(scope="module")
def undated_store(spark, tmp_path_factory):
    """The output directory of two releases of undated reviews, the second with another item and a rejected row."""
    directory = tmp_path_factory.mktemp("undated")
    rows = pl.DataFrame(corpus.REVIEWS[:30]).drop("time")
    for input_rows in (rows.remove(item="north"), pl.concat([rows, rows.head(1).with_columns(item=None)])):
        input_rows.write_csv(directory / "reviews.csv")
        arguments = ["run", directory / "reviews.csv", "--out", directory / "out", "--to", "justify"]
        assert CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).exit_code == 0
    return directory / "out"


@pytest.mark.slow
def test_the_first_view_has_changes_and_warnings_and_says_what_was_not_tested(page, undated_store, whyrec):
    changes = json.loads(whyrec("diff", undated_store, "--json").out)
    open_report(page, undated_store)
    expect(find_card(page, "Alerts").locator("p")).to_have_text(["Not tested: no dates (3 items)."])
    expect(find_card(page, "Changed text")).to_contain_text(f"{len(changes)} changes to 1 item since release 1")
    expect(page.locator("ins")).to_have_text([change["after"] for change in changes[:8] if change["after"]])
    expect(page.locator("li").first).to_have_text("Input: rows rejected: no item (1).")


@pytest.mark.slow
def test_a_report_on_selected_items_says_so_and_links_to_no_other(page, shop_copy, whyrec, monkeypatch):
    monkeypatch.setattr(item_pages, "_PAGE_BUDGET", 140)
    open_report(page, Path(whyrec("report", shop_copy).out.strip()), "item?id=it's")
    expect(page.locator("main")).to_contain_text("This report has 2 of 65 items")
    expect(page.locator("code")).to_have_text(r"whyrec report DIR --item='it'\''s'")
    open_report(page, Path(whyrec("report", shop_copy, "--item", "undated", "south").out.strip()))
    for fragment in crawl_views(page, 2):
        assert_view_is_readable(page, fragment)


@pytest.mark.slow
def test_a_report_on_s3_opens_at_its_presigned_url(page, s3_report_url):
    page.goto(s3_report_url)
    page.locator(".alert h3 a", has_text="Café Zoë").click()
    expect(open_disclosure(page.locator(".alert"), "Complete review")).to_contain_text("We booked on day")
    assert re.match(r"http://127.0.0.1:\d+/shop/out/.*Signature=.*#/item-topic", page.url)
