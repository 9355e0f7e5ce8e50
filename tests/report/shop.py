"""A small corpus with each case that the report must show."""

from datetime import UTC, datetime, timedelta

import polars as pl

MARKUP = "</script><marquee id=planted>$data</marquee>"
LONG_WORD = "Supercalifragilistic" * 8
ALERT_REVIEW_COUNT = 30
FILLER_COUNT = 60
POOL_COMPLAINTS = ["The pool was dirty.", "The pool was very dirty.", "Sadly the pool was dirty."]
STAFF_PRAISE = [
    "The staff were friendly and helpful.",
    "The staff were friendly and helpful!",
    "Staff were friendly and helpful.",
]
RARE_COMPLAINT = "The parking was terrible and expensive."
OTHER_PRAISE = [
    "The bed was very comfortable.",
    "The breakfast was delicious.",
    "The location is perfect.",
    "The room was spacious.",
    "The view was stunning.",
    "The bathroom was spotless.",
    "The wifi was fast.",
    "The price was very reasonable.",
    "The bar was excellent.",
    "The gym was great.",
]
CATALOGUE = {  # the title and the brand, by item id
    "cafe": ("Café Zoë of Łódź", "Acme"),
    "north": ("Harbour Inn", "Acme"),
    "south": ("Harbour Inn", "Borealis"),
    "undated": (LONG_WORD, "Borealis"),
    MARKUP: (None, MARKUP),
    **{f"filler-{number}": (f"Motel {number}", "Fillers") for number in range(FILLER_COUNT)},
}


def _get_time(year, day):
    return (datetime(year, 1, 1, tzinfo=UTC) + timedelta(days=day)).isoformat()


def _generate_opinions():
    """Yield each review's item, rating, time and sentences. No item has a review in 2020."""
    for index in range(120):
        time = _get_time(2019 if index < 60 else 2021, index % 60 * 6)
        praise = [STAFF_PRAISE[index % 3], *OTHER_PRAISE[index % 10 :][:3]]
        yield "cafe", 5, time, [*praise, RARE_COMPLAINT] if index < 2 else praise
        yield "north", 5, time, praise
        yield "south", 3, time, [praise[0], RARE_COMPLAINT] if index % 2 else praise
    for index in range(ALERT_REVIEW_COUNT):
        yield "cafe", 1 + index % 2, _get_time(2022, index * 2), [POOL_COMPLAINTS[index % 3]]
    yield "undated", 4, None, [OTHER_PRAISE[0], LONG_WORD]
    for _ in range(3):
        yield MARKUP, 5, None, [f"The bed was very comfortable. {MARKUP}"]
    for number in range(FILLER_COUNT):
        yield f"filler-{number}", 5, _get_time(2021, number), [OTHER_PRAISE[number % 10]]


REVIEWS = [
    {
        "user": f"guest-{number}@example.org",
        "item": item_id,
        "rating": rating,
        "time": time,
        "text": " ".join([f"We booked on day {number}.", *sentences]),
    }
    for number, (item_id, rating, time, sentences) in enumerate(_generate_opinions())
]


def build_shop(pipeline, directory, last_stage):
    rows = [(item_id, *details) for item_id, details in CATALOGUE.items()]
    pl.DataFrame(rows, ["item_id", "title", "brand"], orient="row").write_csv(directory / "items.csv")
    return pipeline(REVIEWS, "spark.partitions=2", to=last_stage, items=str(directory / "items.csv"))


def select_opinions(tables, item_id, topic, polarity):
    """Return the sentences of `item_id` with an opinion of `polarity` on `topic`."""
    mentions = tables["mentions"].filter(item_id=item_id, topic=topic, polarity=polarity)
    return tables["sentences"].join(mentions, on="sentence_id", how="semi")


def find_topic(tables, text):
    """Return the topic that the opinion model gives the sentence `text`."""
    opinions = tables["mentions"].remove(polarity="neutral")
    matching = opinions.join(tables["sentences"].filter(text=text), on="sentence_id", how="semi")
    return matching["topic"].mode().min()
