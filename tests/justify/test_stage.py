import random
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

from whyrec import synthetic

PAGE_TABLES = ("highlights", "page_key_points", "page_counts", "justifications")
TABLES = ("aspects", "mentions", "item_aspects", "quotes", *PAGE_TABLES, "candidates", "tastes")
TAXONOMY_SETTING = f"aspects.taxonomy={Path(__file__).with_name('taxonomy.toml')}"
FIT = "The garden is beautiful and wonderfully peaceful in the spring."
GARDEN_PRAISE = "The garden is very beautiful in the spring and summer."  # one opinion, so it has one topic
UNFIT = {
    "with an address, number or link": [
        "The garden is beautiful, wonderful and excellent, desk@example.com.",
        "The garden is beautiful and lovely, call 555 010 0199 today.",
        "The garden is beautiful and lovely, see www.example.org today.",
    ],
    "with profanity": ["The garden is fucking beautiful and wonderfully peaceful."],
    "on a sensitive subject": [
        "The garden is beautiful and perfect for great sex.",
        "The beautiful garden is a wonderful and perfect spot for suicide.",
    ],
    "with symbols or garbled characters": [
        "The garden is beautiful and the cafÃ© is wonderfully peaceful.",
        "The garden is beautiful and wonderfully peaceful \\o/",
    ],
    "with a price or a sale": [
        "The garden is beautiful and lovely for $20 a day.",
        "The garden is beautiful and a great buy on sale.",
    ],
    "that ask or are cut off": [
        "The garden is beautiful and wonderfully peaceful in the...",
        "Is the garden beautiful and wonderfully peaceful in spring?",
    ],
    "that lean on another sentence": [
        "And the garden is beautiful and wonderfully peaceful.",
        "The garden is similarly beautiful and wonderfully peaceful.",
        "Having said that, the garden is beautiful and wonderfully peaceful.",
    ],
    "about another place or product": [
        "The garden across the street is beautiful and wonderfully peaceful.",
        "The rival has a beautiful garden and wonderful flowers.",
    ],
    "that speak of the review's stars": ["The beautiful garden deserves five stars."],
    "that name a person or a product": ["The garden is beautiful and Maria was wonderful and helpful."],
}
NON_ENGLISH = [
    "El garden es muy bonito y la piscina es excelente.",
]


def build_reviews(item, *texts, rating=5, year=2024):
    time = datetime(year, 6, 1, tzinfo=UTC).timestamp()
    return [
        {"user": f"{item}-{year}-{rating}-{n}", "item": item, "rating": rating, "text": text, "time": time}
        for n, text in enumerate(texts)
    ]


@pytest.fixture(scope="module")
def shop(pipeline):
    pool = "The pool is beautiful and wonderfully clean all day."
    unfit = [*NON_ENGLISH, *(text for texts in UNFIT.values() for text in texts)]
    rows = [
        *build_reviews("fit", FIT),
        *(row for number, text in enumerate(unfit) for row in build_reviews(f"unfit {number}", text)),
        *build_reviews("panned", *["The pool is dirty and horribly crowded all day."] * 5, rating=1),
        *build_reviews("disliked", pool, *[GARDEN_PRAISE] * 3),
        *build_reviews("disliked", *["The pool is dirty and horribly crowded all day."] * 5, rating=2),
        *build_reviews("mixed", *["The bed was wonderful, but the pool was terrible."] * 3),
        *build_reviews("laptop", *["This laptop is great. The battery life is excellent."] * 4),
        *build_reviews("laptop", *["I love this laptop. Great speakers.", "The speaker is superb."] * 4, rating=4),
        *build_reviews("terse", *["Beautiful garden."] * 6),
        *build_reviews("German", "Das Zimmer war sehr sauber und das Frühstück ist wirklich ausgezeichnet."),
    ]
    return pipeline(rows, TAXONOMY_SETTING, to="justify")


def get_justification(tables, item):
    return tables["justifications"].filter(item_id=item).row(0, named=True)


def test_unfit_sentences_are_never_quoted_and_each_sentence_is_counted_once(shop):
    assert shop["quotes"].filter(pl.col("item_id").str.contains("fit"))["text"].to_list() == [FIT]
    dropped = {label: count for label, count in shop.counts["justify"].items() if label.startswith("sentences ")}
    assert {f"sentences {reason}" for reason in UNFIT} <= dropped.keys()
    assert len(shop["sentences"]) == len(shop["quotes"]) + sum(dropped.values())


@pytest.mark.parametrize(
    ("item", "reason"), [("panned", "no aspect is praised"), ("terse", "fit to quote"), ("German", "language")]
)
def test_an_item_without_a_justification_has_a_reason(shop, item, reason):
    row = get_justification(shop, item)
    assert (row["text"], row["sentence_ids"]) == (None, [])
    assert reason in row["reason"]


def test_a_mainly_disliked_aspect_is_a_complaint_and_is_not_advertised(shop):
    row = get_justification(shop, "disliked")
    assert (row["text"], row["aspects"]) == (GARDEN_PRAISE, ["garden"])
    assert (row["complaints"], row["complaint_aspects"]) == (
        "The pool is dirty and horribly crowded all day.",
        ["pool"],
    )
    assert set(shop["candidates"].filter(item_id="disliked")["aspect"]) == {"garden"}


def test_sentiment_belongs_to_the_clause(shop):
    assert set(shop["mentions"].filter(item_id="mixed").select("aspect", "polarity").rows()) == {
        ("bed", "positive"),
        ("pool", "negative"),
    }


def test_aspects_include_noun_pairs_merge_plurals_and_omit_the_item_name(shop):
    item_aspects = shop["item_aspects"].filter(item_id="laptop")
    assert dict(item_aspects.select("aspect", "positive").rows()) == {"battery life": 4, "speaker": 8}
    assert not shop["item_aspects"]["score"].is_nan().any()


@pytest.mark.parametrize("config", [None, "paper"])
def test_reviews_without_aspects_produce_a_warning(pipeline, capsys, config):
    tables = pipeline(build_reviews("a", *["ok"] * 5), to="justify", config=config)
    assert tables["aspects"].is_empty()
    assert "No aspect survived" in capsys.readouterr().err
    assert tables["justifications"].select("item_id", "text").rows() == [("a", None)]


@pytest.fixture(scope="module")
def hotels():
    return synthetic.generate_corpus(guests=300)[0].with_columns(pl.col("time").dt.epoch("s")).to_dicts()


@pytest.fixture(scope="module")
def justified(pipeline, hotels):
    return pipeline(hotels, "justify.words=30", "spark.partitions=1", to="justify")


def test_a_justification_is_the_praise_of_the_first_highlights(justified):
    pages = justified["highlights"].drop_nulls("praise").remove(verdict="criticised").sort("rank")
    rows = justified["justifications"].drop_nulls("text").to_dicts()
    assert len(rows) > 50
    for row in rows:
        page = pages.filter(item_id=row["item_id"]).head(len(row["sentence_ids"]))
        assert row["sentence_ids"] == page["sentence_ids"].list.first().to_list()
        assert all(quote in row["text"] for quote in page["praise"])
        assert len(row["text"].split()) <= 30
    assert {"front desk", "airport shuttle", "bed"} <= set(justified["aspects"]["aspect"]) - {"hotel"}


@pytest.mark.parametrize("config", [None, "paper"])
def test_partitioning_and_order_change_nothing(pipeline, hotels, config):
    single_partition = pipeline(hotels, "spark.partitions=1", to="justify", config=config)
    three_partitions = pipeline(
        random.Random(0).sample(hotels, len(hotels)), "spark.partitions=3", to="justify", config=config
    )
    assert single_partition["justifications"]["text"].count() > 50
    assert [
        name for name in TABLES if single_partition.read_sorted_rows(name) != three_partitions.read_sorted_rows(name)
    ] == []


@pytest.mark.slow
def test_an_item_that_spans_many_partitions_has_the_same_candidates(pipeline):
    rng = random.Random(0)
    adjectives = ["beautiful", "lovely", "peaceful", "wonderful", "gorgeous", "superb", "great"]
    times = ["in the spring", "at night", "in the morning", "all year", "after rain", "for children"]
    texts = [f"The garden is {' and '.join(rng.sample(adjectives, 2))} {rng.choice(times)}." for _ in range(300)]
    single_partition, five_partitions = (
        pipeline(build_reviews("inn", *texts), f"spark.partitions={count}", to="justify")["candidates"]
        for count in (1, 5)
    )
    assert len(single_partition) > 1
    assert single_partition.rows() == five_partitions.rows()


def test_with_a_catalogue_each_category_gets_the_aspects_that_it_gets_alone(pipeline, hotels, justified, tmp_path):
    games = build_reviews("game", *["The soundtrack is wonderful.", "The puzzles are clever.", "Great pool."] * 300)
    catalogue = tmp_path / "items.csv"
    catalogue.write_text("item,category\ngame,games\n")
    together = pipeline(hotels + games, to="aspects", items=catalogue)["aspects"]
    assert together.filter(category="all").rows() == justified["aspects"].rows()
    assert set(together.filter(category="games")["aspect"]) == {"soundtrack", "puzzle", "pool"}


def test_the_exclusion_file_applies_to_every_table_of_quotes(pipeline, hotels, justified, tmp_path):
    quoted = justified["justifications"]["sentence_ids"].explode(empty_as_null=False)
    first, second, third, fourth, fifth = (
        justified["sentences"]
        .filter(pl.col("sentence_id").is_in(quoted.implode()))
        .unique("item_id")
        .sort("sentence_id")
        .head(5)
        .to_dicts()
    )
    file = tmp_path / "exclude.toml"
    file.write_text(
        f'words = ["Spa"]\nsentences = [{first["sentence_id"]}, "{fifth["text"]}"]\nreviews = [{second["review_id"]}]\n'
        f'users = ["{third["user_id"]}"]\nitems = ["{fourth["item_id"]}"]\n'
    )
    tables = pipeline(hotels, f"exclude.file={file}", to="justify")
    is_excluded = pl.col("text").str.contains(r"\bspa\b") | (pl.col("text") == fifth["text"])
    for name, sentence in {"sentence_id": first, "review_id": second, "user_id": third, "item_id": fourth}.items():
        is_excluded |= pl.col(name) == sentence[name]
    excluded_ids = set(tables["sentences"].filter(is_excluded)["sentence_id"])
    for name in ("quotes", "explanation_members"):
        assert excluded_ids & set(justified[name]["sentence_id"])
        assert not excluded_ids & set(tables[name]["sentence_id"])
    assert tables["quotes"]["text"].str.contains("spacious").any()
    assert "exclusion" in get_justification(tables, fourth["item_id"])["reason"]


@pytest.mark.slow
@pytest.mark.parametrize("config", [None, "paper"])
def test_a_hundred_reviews_and_a_hundred_thousand_of_one_item_both_work(pipeline, hotels, config):
    one_hotel = [row for row in hotels if row["item"] == hotels[0]["item"]]
    for count in (100, 100_000):
        rows = [one_hotel[n % len(one_hotel)] | {"user": str(n)} for n in range(count)]
        (text,) = pipeline(rows, to="justify", config=config)["justifications"]["text"]
        assert 5 < len(text.split()) <= 100
