"""The default ranker's scores and causes, compared with its formula."""

import math
import random
from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest

import whyrec as package
from whyrec.explain import top_items
from whyrec.stages.recommend import neighbours, similarity
from whyrec.stages.recommend.neighbours import Blend
from whyrec.util.arrays import unpack_lists

FIXED_BLEND = "recommend.popularity_power=0.4", "recommend.topic_weight=0"


def make_random_reviews():
    rng = random.Random(0)
    return [
        {"user": f"u{user}", "item": f"i{item}", "rating": rng.choice([1, 4, 5, 5]), "text": "Fine."}
        for user in range(60)
        for item in rng.sample(range(25), rng.randint(1, 6))
    ]


@pytest.fixture(scope="module")
def ranked(pipeline):
    return pipeline(make_random_reviews(), *FIXED_BLEND, "spark.partitions=3", to="recommend", training=False)


def test_scores_and_causes_match_formula(ranked):
    reviewed = defaultdict(set)
    liked = defaultdict(set)
    for row in make_random_reviews():
        reviewed[row["user"]].add(row["item"])
        liked[row["user"]] |= {row["item"]} if row["rating"] >= 4 else set()
    user_counts = Counter(item for items in reviewed.values() for item in items)
    like_counts = Counter(item for items in liked.values() for item in items)

    def compute_contribution(source, item):
        shared = sum(1 / math.sqrt(len(items)) for items in reviewed.values() if {source, item} <= items)
        like_share = (2 * like_counts[item] + 1) / (
            2 * user_counts[item] + 1
        )  # each review is in the history and in `items`
        return like_share * shared / math.sqrt(user_counts[source]) / user_counts[item] ** 0.4

    assert len(ranked["recommendations"]) == 600
    for row in ranked["recommendations"].iter_rows(named=True):
        contributions = {source: compute_contribution(source, row["item_id"]) for source in liked[row["user_id"]]}
        assert row["item_id"] not in reviewed[row["user_id"]]
        assert row["score"] == pytest.approx(sum(contributions.values()), abs=1e-5)
        assert (row["because_score"] or 0) == pytest.approx(max(contributions.values(), default=0), abs=1e-5)
        assert contributions.get(row["because_item_id"], 0) == pytest.approx(row["because_score"] or 0, abs=1e-5)


def test_result_is_independent_of_partition_count(pipeline, ranked):
    single_partition = pipeline(
        make_random_reviews()[::-1], *FIXED_BLEND, "spark.partitions=1", to="recommend", training=False
    )
    assert single_partition.read_sorted_rows("recommendations") == ranked.read_sorted_rows("recommendations")


def test_removing_cause_lowers_score_by_because_score():
    rng = random.Random(1)
    pairs = [(f"u{user:02}", item) for user in range(40) for item in rng.sample(range(15), 4)]
    history = pl.DataFrame(pairs, {"user_id": pl.String, "item": pl.Int32}, orient="row")
    history = history.with_columns(liked=True, linked=True, held_out=False)
    catalogue = pl.select(item=pl.int_range(15, dtype=pl.Int32), available=True, favourable=0, unfavourable=0)
    items = neighbours.add_item_statistics(catalogue, neighbours.count_users(history))
    similar_pairs = pl.DataFrame({"item": [0], "other": [1], "similarity": [0.5]}).cast({pl.Int64: pl.Int32})
    model = neighbours.build_weight_matrix(
        items,
        neighbours.find_nearest_neighbours(items, neighbours.count_shared_users(15, history), similar_pairs),
        Blend(),
    )

    def rank_items(rows):
        return top_items.select_top_items(rows, model, items["general"].to_numpy(), 15)

    for top_row in rank_items(history).filter(rank=1).iter_rows(named=True):
        ablated = rank_items(history.filter(user_id=top_row["user_id"]).remove(item=top_row["because"]))
        assert top_row["score"] - ablated.filter(item=top_row["item"])["score"].item() == pytest.approx(
            top_row["because_score"]
        )


def test_item_keeps_100_strongest_available_neighbours_and_20_more_by_similarity():
    items = pl.DataFrame({"users": 1, "general": [1e-7] * 300 + [0.0]})
    others = pl.select(item=0, other=pl.int_range(1, 301))
    shared = others.tail(150).with_columns(shared=pl.col("other"), fit_shared=0).cast(neighbours.SHARED_USER_SCHEMA)
    similar_pairs = others.with_columns(similarity=1 / pl.col("other")).cast(similarity.SIMILARITY_SCHEMA)
    neighbour_items, _ = unpack_lists(
        neighbours.find_nearest_neighbours(items, shared, similar_pairs)["other"], np.int32
    )
    assert neighbour_items.tolist() == [*range(1, 21), *range(200, 300)]


def test_new_item_is_recommended_by_topic_and_cites_users_sentence(pipeline, whyrec):
    def make_review(user, item, text):
        return {"user": user, "item": item, "rating": 5, "text": text}

    user_sentence = "The shuttle was wonderfully convenient."
    other_sentence = "The airport shuttle is free and very convenient."
    rows = [
        make_review("me", "Harbour Inn", f"{user_sentence} The bed was soft."),
        make_review("other", "Harbour Inn", other_sentence),
    ]
    rows += [
        make_review(None, "Amber Lodge", f"The shuttle is {word} and very convenient.")
        for word in ("frequent", "handy", "great")
    ]
    rows += [make_review(f"u{n}", f"Motel {n % 12}", "The pool is beautiful and very clean.") for n in range(60)]
    tables = pipeline(rows, to="recommend", training=False)
    top_row = package.open(tables.out).recommend("me")[0]
    assert (top_row["item_id"], top_row["because_item_id"], top_row["topic"]) == (
        "Amber Lodge",
        "Harbour Inn",
        "transport",
    )
    assert tables["sentences"].filter(sentence_id=top_row["because_sentence_id"])["text"].item() == user_sentence
    output = " ".join(whyrec("show", tables.out, "--user", "me").out.split())
    assert f"Because you liked Harbour Inn, where you wrote “{user_sentence}” Try Amber Lodge" in output
    cited_sentences = tables["recommendations"].join(
        tables["sentences"], left_on="because_sentence_id", right_on="sentence_id"
    )
    assert (cited_sentences["user_id"] == cited_sentences["user_id_right"]).all()
    assert package.open(tables.out).explain("me", "Amber Lodge")["because_item_id"] is None

    whyrec("run", "--out", tables.out, "--from", "recommend", "--set", 'exclude.words=["wonderfully"]')
    assert package.open(tables.out).recommend("me")[0]["because_sentence_id"] is None


def test_single_item_is_recommended_to_unknown_user_but_not_to_its_reviewer(pipeline):
    rows = [{"user": "u", "item": "only", "rating": 5, "text": "The pool is beautiful and very clean."}]
    release = package.open(pipeline(rows, to="recommend", training=False).out)
    assert release.recommend("u") == []
    assert [(row["item_id"], row["source"]) for row in release.recommend("stranger")] == [("only", "general")]
