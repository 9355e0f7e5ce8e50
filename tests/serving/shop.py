"""A small shop whose items, users and baskets have known properties, and changes to its store."""

import random
import shutil
from dataclasses import replace

import polars as pl

from tests.conftest import publish_results
from whyrec.config.loading import load_config
from whyrec.pipeline.registry import select_stages
from whyrec.runner.execution import RunRequest, run_pipeline
from whyrec.store.releases import Store

HOTELS = [f"hotel-{number:02}" for number in range(14)]
HOSTELS = [f"hostel-{number:02}" for number in range(12)]
DIRTY_HOTEL = HOTELS[0]  # most of its reviewers complain about the cleanliness
CLEAN_HOTEL = HOTELS[1]
DISLIKED = "disliked"  # has the most likes of all items, and even more low ratings
ODD_IDS = ["a/b", "a/b/similar", "50% off?#&=+", "a%2Fb", "größe 日本", "two\nlines", "snippet.html", "<i>'\"x"]
# Visitors who have only events, and so no profile.
BASKETS = {"visitor-1": HOTELS[2:3], "visitor-2": [*HOTELS[3:6], *HOSTELS[:2]], "visitor-3": HOSTELS[4:7]}
_ADJECTIVES = "excellent wonderful fantastic superb great lovely amazing terrific".split()
_SUBJECTS = ["The pool was", "The breakfast was", "The location was", "The view was"]
_ENDINGS = ["every day", "on both visits", "in the morning", "all week", "this summer", "as always"]


def _create_reviews():
    rng = random.Random(0)

    def write_praise():
        return " ".join(
            f"{subject} {rng.choice(_ADJECTIVES)} {rng.choice(_ENDINGS)}." for subject in rng.sample(_SUBJECTS, 2)
        )

    rows = [
        (f"guest-{user:02}", item_id, 5, write_praise())
        for user in range(60)
        for item_id in rng.sample(HOTELS + HOSTELS, 4)
    ]
    for number in range(30):
        ending = _ENDINGS[number % len(_ENDINGS)]
        rows.append((f"critic-{number}", DIRTY_HOTEL, 4, f"The room was dirty and filthy {ending}."))
        rows.append((f"fan-{number}", CLEAN_HOTEL, 5, f"The room was spotless and very clean {ending}."))
    rows += [(f"other-{number}", DISLIKED, 5 if number < 60 else 1, write_praise()) for number in range(130)]
    rows += [(None, item_id, 5, write_praise()) for item_id in ODD_IDS]
    rows.append(("guest/ü", HOTELS[2], 5, write_praise()))
    return pl.DataFrame(rows, ["user_id", "item_id", "rating", "text"], orient="row")


def build_store(directory, *settings, unavailable=(), last="recommend"):
    """Run the stages up to `last`, without training, into `directory / "out"`. Return the store."""
    catalogue = pl.DataFrame({"item_id": HOTELS + HOSTELS}).with_columns(
        category=pl.col("item_id").str.extract("^[a-z]+", 0), available=~pl.col("item_id").is_in(list(unavailable))
    )
    events = pl.DataFrame({"user_id": list(BASKETS), "item_id": list(BASKETS.values())})
    inputs = {
        "reviews": _create_reviews(),
        "items": catalogue,
        "events": events.explode("item_id", empty_as_null=False).with_columns(kind=pl.lit("purchase")),
    }
    paths = {name: [str(directory / f"{name}.parquet")] for name in inputs}
    for name, rows in inputs.items():
        rows.write_parquet(*paths[name])
    store = Store(directory / "out")
    stages = [stage for stage in select_stages(None, last) if not stage.needs_train_extra and stage.name != "examples"]
    config = load_config(None, settings)
    run_pipeline(RunRequest(store, stages, paths["reviews"], paths["items"], config, events=paths["events"]))
    return store


def publish_changed_table(store, table_name, change):
    """Publish a release in which `change` has been applied to each part of `table_name`. No stage runs."""
    result = store.read_latest_release().producers[table_name]
    stage = result.manifest.stage
    fingerprint = f"changed{store.list_release_numbers()[-1]}"
    copy = store.create_uncommitted_result(stage, fingerprint)
    shutil.copytree(result.directory, copy.directory)
    for part in (copy.directory / table_name).glob("*.parquet"):
        change(pl.read_parquet(part)).write_parquet(part)
    changed = copy.commit(result.manifest.model_copy(update={"fingerprint": fingerprint}))
    publish_results(store, [replace(changed, recency=result.recency)])


def publish_numbered_release(store):
    """Publish a release whose summaries are its own number."""
    number = store.list_release_numbers()[-1] + 1
    publish_changed_table(store, "justifications", lambda rows: rows.with_columns(summary=pl.lit(str(number))))
    return number
