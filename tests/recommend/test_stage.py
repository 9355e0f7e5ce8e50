"""PageRank compared with networkx, and the metrics of ranked lists."""

import math
import random

import networkx as nx
import polars as pl
import pytest

import whyrec as package
from tests.conftest import Tables
from whyrec.stages.recommend.list_metrics import compute_list_metrics


@pytest.fixture(scope="module")
def pagerank_run(pipeline, tmp_path_factory):
    rng = random.Random(0)
    rows = [
        {"user": f"u{user}", "item": f"i{item}", "rating": rng.choice([1, 4, 5, 5]), "text": "Fine."}
        for user in range(60)
        for item in rng.sample(range(25), rng.randint(1, 6))
    ]
    rows += [{"user": "has seen all", "item": f"i{item}", "rating": 1, "text": "Poor."} for item in range(25)]
    catalogue = tmp_path_factory.mktemp("items") / "items.csv"
    catalogue.write_text("item,available\ni3,no\n")
    return rows, pipeline(
        rows, "spark.partitions=3", "recommend.ranker=pagerank", to="recommend", items=catalogue, training=False
    )


def test_scores_and_order_match_networkx(pagerank_run):
    rows, tables = pagerank_run
    likes = nx.Graph((row["user"], row["item"]) for row in rows if row["rating"] >= 4)
    for user in {row["user"] for row in rows}:
        liked = set(likes[user]) if user in likes else set()
        restart = {node: 0.8 / len(liked) if node in liked else 0.2 / (len(likes) - len(liked)) for node in likes}
        ranks = nx.pagerank(likes, 0.85, restart, tol=1e-13, max_iter=1000)
        excluded = {row["item"] for row in rows if row["user"] == user} | {"i3"}
        eligible = [node for node in likes if node[0] == "i" and node not in excluded]
        expected = sorted(eligible, key=ranks.get, reverse=True)[:10]
        actual = tables["recommendations"].filter(user_id=user).sort("rank")
        assert actual["item_id"].to_list() == expected
        assert actual["score"].to_list() == pytest.approx([ranks[item] for item in expected], rel=1e-4)


def test_unknown_user_gets_available_popular_items_and_exhausted_user_gets_none(pagerank_run):
    _, tables = pagerank_run
    release = package.open(tables.out)
    recommended = [row["item_id"] for row in release.recommend("stranger")]
    assert len(recommended) == 10
    assert "i3" not in recommended
    assert release.recommend("has seen all") == []


def test_recommend_returns_each_users_stored_rows(pagerank_run):
    _, tables = pagerank_run
    release = package.open(tables.out)
    stored = tables["recommendations"]
    for (user,), rows in stored.partition_by("user_id", as_dict=True).items():
        assert release.recommend(user) == rows.sort("rank").to_dicts()


def test_result_is_independent_of_partition_count(pipeline, pagerank_run, tmp_path):
    rows, tables = pagerank_run
    catalogue = tmp_path / "items.csv"
    catalogue.write_text("item,available\ni3,no\n")
    single_partition = pipeline(
        rows[::-1],
        "spark.partitions=1",
        "recommend.ranker=pagerank",
        to="recommend",
        items=catalogue,
        training=False,
    )
    assert single_partition.read_sorted_rows("recommendations") == tables.read_sorted_rows("recommendations")


def test_reviews_without_users_give_an_empty_table(whyrec, tmp_path):
    (tmp_path / "few.csv").write_text("item,text\na,The pool was lovely.\n")
    whyrec("run", tmp_path / "few.csv", "--out", tmp_path / "out")
    assert Tables(tmp_path / "out", [])["recommendations"].is_empty()
    assert package.open(tmp_path / "out").explain("u", "a")["explanation"] == "The pool was lovely."


def test_list_metrics_match_closed_form_values():
    ranked = pl.DataFrame({"user": "a", "item": ["x", "y", "z"], "rank": [1, 2, 3]})
    truth = pl.DataFrame({"user": ["a", "a", "b"], "item": ["z", "w", "x"]})
    first, second = compute_list_metrics(ranked, truth, "user", "item").rows()
    ideal_gain = sum(1 / math.log2(rank + 1) for rank in range(1, 11))
    assert first == pytest.approx((1 / 2, 0.5 / (1 + 1 / math.log2(3)), 1 / 10, 0.5 / ideal_gain))
    assert second == (0, 0, 0, 0)


def test_ranking_on_request_reproduces_the_pagerank_batch(pagerank_run):
    _, tables = pagerank_run
    release = package.open(tables.out)
    for user_id in [*(f"u{number}" for number in range(20)), "stranger"]:
        assert release.recommend(user_id, exclude=["unknown"]) == release.recommend(user_id)
