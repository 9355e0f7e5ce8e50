"""Quote selection and the fitting of its weights, without Spark."""

import numpy as np
import polars as pl
import pytest

from whyrec.explain import evidence
from whyrec.explain.profiles import Profiles
from whyrec.explain.quote_selector import DEFAULT_MIX, SIGNALS, QuoteOptions, QuoteSelector
from whyrec.stages.evaluate.extra import TRIPLE_COLUMNS, compute_ranking_metrics, get_test_mask
from whyrec.stages.evaluate.fitting import fit_mix
from whyrec.stages.evaluate.selector_metrics import Corpus, predict_quotes
from whyrec.util.hashing import compute_content_id

TOPICS = ["pool", "bar", "gym"]


def build_selector():
    rows = [(item, topic) for item in "ab" for topic in TOPICS]
    sentences = pl.DataFrame(rows, ["item_id", "aspect"], orient="row").with_row_index("sentence_id")
    sentences = sentences.with_columns(
        text=pl.format("Great {}.", "aspect"),
        topics=pl.concat_list("aspect"),
        author=compute_content_id("fan of the " + sentences["aspect"]),
        appeal=0.5,
    )
    votes = sentences.select(
        "item_id", topic="aspect", weight=pl.Series([1.0, 0.7, 0.7] * 2), usual=0.3, usual_complaint=0.3
    )
    review_topics = [("lifter", "gym", False)] * 2 + [("swimmer", "pool", False)] * 2
    review_topics += [("let down", "bar", False), ("let down", "gym", True)] * 3
    profiles = evidence.build_user_profiles(pl.DataFrame(review_topics, ["user_id", "topic", "negative"], orient="row"))
    return QuoteSelector(evidence.add_candidate_signals(sentences, votes, None), Profiles.from_tastes(profiles))


def select_quotes(users, items, list_ids=None):
    options = build_selector().list_options(pl.Series(users, dtype=pl.String), pl.Series(items))
    return build_selector().select_quotes(options, DEFAULT_MIX, list_ids)


def select_aspects(users, items, list_ids=None):
    return select_quotes(users, items, list_ids)["aspect"].to_list()


def test_unknown_user_gets_general_quote_and_known_user_gets_personal_quote():
    assert select_aspects([None, "stranger", "lifter", "lifter"], ["a", "a", "a", "unknown"]) == [
        "pool",
        "pool",
        "gym",
        None,
    ]


def test_topic_with_complaints_outranks_equally_mentioned_topic():
    assert select_aspects(["let down"], ["a"]) == ["gym"]


def test_selection_is_personal_only_if_profile_changed_it():
    users = ["lifter", "swimmer", "stranger", "fan of the pool"]
    assert select_quotes(users, ["a"] * 4)["is_personal"].to_list() == [True, False, False, False]


def test_selection_excludes_authored_sentences_and_duplicates_in_a_list():
    assert select_aspects(["fan of the pool"], ["a"]) != ["pool"]
    assert len(set(select_aspects(["lifter"] * 2, ["a", "b"], list_ids=np.zeros(2, int)))) == 2


def test_fit_mix_recovers_rewarded_signal_and_keeps_default_for_constant_signal():
    signals = np.random.default_rng(0).random((4000, len(SIGNALS))).astype(np.float32)
    signals[:, SIGNALS.index("appeal")] = 0
    options = QuoteOptions(np.arange(0, 4001, 4), np.arange(4000), signals, np.zeros(4000), np.zeros(4000, bool))
    mix = fit_mix(options, 2 * signals[:, SIGNALS.index("interest")] - signals[:, SIGNALS.index("agreement")])
    assert (mix["interest"], mix["agreement"], mix["appeal"]) == pytest.approx((2, 0, DEFAULT_MIX["appeal"]), abs=0.1)


def test_test_split_does_not_leak_into_selection():
    """The added rows repeat the test reference, on a topic that the user mentions, so a leak would select it."""

    def run_evaluation(leaked_count):
        rows = [(f"u{n}", "train", TOPICS[n % 2], f"great {TOPICS[n % 2]}") for n in range(6)]
        rows += [("u0", "validation", "pool", "great pool"), ("u1", "test", "gym", "great gym")]
        rows += [("u1", "test", "gym", "great gym")] * leaked_count
        examples = pl.DataFrame(rows, ["user_id", "split", "feature", "reference"], orient="row")
        examples = examples.with_columns(item_id=pl.lit("a"), example_id=pl.int_range(pl.len()))
        examples = examples.with_columns(sentence_id="example_id", review_id="example_id")
        mentions = examples.with_columns(
            aspect=pl.when(split="test").then(pl.lit("pool")).otherwise("feature"), token=1
        )
        members = examples.with_columns(explanation_id=(pl.col("feature") == "bar").cast(pl.Int64))
        corpus = Corpus(examples.drop("review_id").lazy(), mentions.lazy(), members.lazy())
        predictions, mixes = predict_quotes(corpus, examples.filter(split="test").head(1))
        return {system: rows.item() for system, rows in predictions.items()}, mixes

    assert run_evaluation(50) == run_evaluation(0)
    assert run_evaluation(50)[0]["quote"] == "great bar"


def test_ranking_split_keeps_every_id_in_training_and_personal_systems_beat_popularity():
    rng = np.random.default_rng(0)
    rows = [(f"u{u}", f"i{i}", u % 30) for u in range(120) for i in rng.choice(6, 5, replace=False)]
    triples = pl.DataFrame(rows, TRIPLE_COLUMNS, orient="row")
    train = triples.filter(~get_test_mask(triples, 1))
    assert all(set(train[column]) == set(triples[column]) for column in TRIPLE_COLUMNS)
    assert 0.2 < 1 - len(train) / len(triples) < 0.35
    texts = pl.LazyFrame({"explanation_id": range(30), "text": [f"great thing{n}" for n in range(30)]})
    recall = {
        system: metrics["explanation recall@10"]
        for system, metrics in compute_ranking_metrics(triples.lazy(), texts, 1000).items()
    }
    assert min(recall["pitf"], recall["quote"]) > 80 > 50 > max(recall["popularity"], recall["item_popularity"])
