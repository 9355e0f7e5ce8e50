"""Generate a deterministic synthetic corpus of hotel reviews.

Hotels have strengths and weaknesses, and guests have topics that they care about. Guests choose hotels that are good
at those, write about them, and rate by them, so every stage has a real signal to recover.
"""

import random
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from whyrec.io.filesystem import write_text
from whyrec.synthetic.details import COMPLAINT_DETAILS, PRAISE_DETAILS


@dataclass(frozen=True)
class Topic:
    noun: str
    positive_adjectives: str  # space-separated
    negative_adjectives: str
    adverbials: tuple[str, ...]  # valid with either polarity
    is_plural: bool = False


TOPICS = (
    Topic(
        "staff",
        "friendly helpful welcoming attentive",
        "rude unhelpful arrogant",
        ("at all hours", "from the first day"),
        True,
    ),
    Topic("breakfast", "delicious fresh tasty generous", "bland stale greasy", ("every morning", "even on weekends")),
    Topic(
        "beds", "comfortable soft wonderful", "lumpy uncomfortable worn", ("in every room", "after a long day"), True
    ),
    Topic("pool", "beautiful clean warm lovely", "dirty crowded freezing", ("in the afternoon", "all week long")),
    Topic(
        "location",
        "perfect convenient excellent",
        "inconvenient terrible unsafe",
        ("for sightseeing", "for a city break"),
    ),
    Topic(
        "view", "stunning spectacular gorgeous", "disappointing ugly depressing", ("from the upper floors", "at sunset")
    ),
    Topic("spa", "relaxing luxurious peaceful", "overpriced shabby noisy", ("in the evening", "on rainy days")),
    Topic("garden", "lovely peaceful beautiful", "neglected messy ugly", ("in the spring", "behind the main building")),
    Topic(
        "bathrooms", "spotless modern spacious", "filthy cramped mouldy", ("on every floor", "in the new wing"), True
    ),
    Topic(
        "front desk",
        "efficient courteous professional",
        "slow disorganized useless",
        ("at busy times", "during the night"),
    ),
    Topic("rooftop bar", "lively stylish fantastic", "overpriced boring awful", ("after dark", "on summer nights")),
    Topic("beach", "pristine gorgeous sandy", "dirty rocky smelly", ("at low tide", "early in the day")),
    Topic("gym", "modern excellent spacious", "tiny outdated smelly", ("for a hotel of this size", "at any hour")),
    Topic("restaurant", "superb outstanding charming", "mediocre dreadful overpriced", ("for dinner", "at lunchtime")),
    Topic("wifi", "fast reliable excellent", "slow unreliable useless", ("throughout the building", "for video calls")),
    Topic(
        "airport shuttle",
        "punctual convenient reliable",
        "late unreliable terrible",
        ("in both directions", "for early flights"),
    ),
)
_SENTENCE_TEMPLATES = (
    "The {noun} {was} {intensifier}{first}.",
    "The {noun} {was} {intensifier}{first} and {second}.",
    "The {noun} {is} {intensifier}{first} {adverbial}.",
    "The {noun} {was} {first} and {second} {adverbial}.",
    "{first} {noun}!",
    "{first} and {second} {noun} {adverbial}.",
    "We found the {noun} {intensifier}{first}.",
    "I thought the {noun} {was} {intensifier}{first} {adverbial}.",
    "Guests will find the {noun} {intensifier}{first} {adverbial}.",
)
_OPENING_TEMPLATES = (
    "We stayed {nights} nights in {month}.",
    "I was here on business in {month}.",
    "Our family spent {nights} nights at this hotel.",
    "My partner booked this hotel for {month}.",
)
_NAME_PREFIXES = "Amber Birch Cedar Dune Ember Fern Granite Heron Indigo Juniper".split()
_NAME_SUFFIXES = "House Lodge Court Inn Harbour Gardens".split()
# The probability of praise for each topic of a hotel: three strengths, two average topics and one weakness.
_PRAISE_PROBABILITIES = (0.97, 0.95, 0.9, 0.7, 0.6, 0.1)
_INTEREST_WEIGHT = 4  # a guest mentions a topic of interest this many times as often as another topic
_DETAIL_SHARE = 0.6  # of the opinions in a corpus with details
_MAIN_DETAIL_WEIGHT = 3  # a hotel's main detail on a topic is this many times as frequent as another one
_DAY_COUNT = 1400
_FIRST_DAY = datetime(2022, 1, 1, tzinfo=UTC)


def _generate_sentence(rng: random.Random, topic: Topic, is_positive: bool) -> str:
    adjectives = (topic.positive_adjectives if is_positive else topic.negative_adjectives).split()
    first, second = rng.sample(adjectives, 2)
    text = rng.choice(_SENTENCE_TEMPLATES).format(
        noun=topic.noun,
        first=first,
        second=second,
        intensifier=rng.choice(("", "", "", "really ")),
        adverbial=rng.choice(topic.adverbials),
        was="were" if topic.is_plural else "was",
        **{"is": "are" if topic.is_plural else "is"},
    )
    return text[0].upper() + text[1:]


def _generate_detail(rng: random.Random, hotel: str, topic: Topic, is_positive: bool) -> str:
    """Return a wording of a specific thing that guests say about `topic`. Each `hotel` has its own main one."""
    templates = (PRAISE_DETAILS if is_positive else COMPLAINT_DETAILS)[topic.noun]
    main_template = random.Random(f"{hotel} {topic.noun}").choice(templates)
    weights = [_MAIN_DETAIL_WEIGHT if template == main_template else 1 for template in templates]
    (template,) = rng.choices(templates, weights)
    return re.sub(r"\{(.*?)\}", lambda alternatives: rng.choice(alternatives[1].split("|")), template)


def _generate_review(
    rng: random.Random, hotel: str, interests: list[Topic], praise_rates: dict[Topic, float], has_details: bool
) -> dict[str, object]:
    topics = list(praise_rates)
    weights = [_INTEREST_WEIGHT if topic in interests else 1 for topic in topics]
    mentioned_topics = rng.choices(topics, weights, k=rng.randint(2, 4))
    polarities = {topic: rng.random() < praise_rates[topic] for topic in mentioned_topics}
    time = _FIRST_DAY + timedelta(days=rng.randrange(_DAY_COUNT))
    opening = rng.choice(_OPENING_TEMPLATES).format(nights=rng.randint(2, 9), month=f"{time:%B}")
    stars = 1 + 4 * sum(polarities.values()) / len(polarities) + rng.gauss(0, 0.5)
    sentences = [opening]
    for topic, is_positive in polarities.items():
        sentence = _generate_sentence(rng, topic, is_positive)
        detail_rng = random.Random(f"{time} {sentence}")  # separate, so that details change only the text
        if has_details and detail_rng.random() < _DETAIL_SHARE:
            sentence = _generate_detail(detail_rng, hotel, topic, is_positive)
        sentences.append(sentence)
    return {"rating": min(5, max(1, round(stars))), "text": " ".join(sentences), "time": time}


def generate_corpus(guests: int = 900, seed: int = 0, has_details: bool = False) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the reviews of `guests` guests and the hotel catalogue. The same `seed` gives the same tables.

    With `has_details`, most opinions name something specific, as real ones do, and not only an adjective.
    """
    rng = random.Random(seed)
    names = [f"{prefix} {suffix}" for prefix in _NAME_PREFIXES for suffix in _NAME_SUFFIXES]
    hotels = {
        f"hotel-{number:02}": dict(
            zip(rng.sample(TOPICS, len(_PRAISE_PROBABILITIES)), _PRAISE_PROBABILITIES, strict=True)
        )
        for number in range(len(names))
    }
    reviews = []
    for guest in range(guests):
        interests = rng.sample(TOPICS, 3)
        hotel_weights = [
            0.05 + sum(praise_rates.get(topic, 0) for topic in interests) ** 3 for praise_rates in hotels.values()
        ]
        for hotel in dict.fromkeys(rng.choices(list(hotels), hotel_weights, k=rng.randint(3, 10))):
            review = _generate_review(rng, hotel, interests, hotels[hotel], has_details)
            reviews.append({"user": f"guest-{guest:03}", "item": hotel, **review})
    titles = [f"{name} (synthetic)" for name in names]
    return pl.DataFrame(reviews), pl.DataFrame({"item": list(hotels), "title": titles, "category": "hotels"})


def write_corpus(directory: Path) -> list[Path]:
    """Write the reviews and the catalogue to `directory`. Existing files are kept, so a rerun sees no change."""
    paths = [directory / "reviews.csv", directory / "hotels.csv"]
    for path, table in zip(paths, generate_corpus(has_details=True), strict=True):
        if not path.exists():
            write_text(path, table.write_csv())
    return paths
