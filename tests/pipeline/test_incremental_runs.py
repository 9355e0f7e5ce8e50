"""An incremental run, which reuses the previous release's outputs, writes the same tables as a full run."""

import shutil
from datetime import timedelta
from itertools import pairwise

import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import whyrec
from tests.conftest import read_all_rows
from whyrec.config.sections import Annotate, Aspects
from whyrec.engine.selection import EngineSelector
from whyrec.explain.profiles import PROFILES_TABLE
from whyrec.nlp.opinion_network import OpinionNetwork
from whyrec.stages.annotate import sentences
from whyrec.stages.aspects import stage as aspects
from whyrec.store.digest_key import open_key
from whyrec.store.garbage import delete_garbage, find_garbage
from whyrec.store.releases import Store
from whyrec.store.reuse import PreviousResultCache
from whyrec.store.sharing import count_freed_bytes
from whyrec.synthetic import generate_corpus

REVIEWS = generate_corpus(guests=120)[0].with_columns(title=pl.lit("Our stay"))
ROW_INDICES = st.lists(st.integers(0, len(REVIEWS) - 1), max_size=20)


def run_pipeline(out, rows, last, **overrides):
    rows.write_csv(export := out.with_name("export.csv"))
    whyrec.run(export, out, settings={"spark.partitions": 3} | overrides, last=last)
    return Store(out).require_published_release()


@pytest.fixture(scope="module")
def previous_store(spark, tmp_path_factory):
    run_pipeline(out := tmp_path_factory.mktemp("nights") / "out", REVIEWS, "justify")
    return out


@pytest.mark.slow
@settings(max_examples=3, deadline=None, derandomize=True, phases=[Phase.generate], suppress_health_check=HealthCheck)
@given(ROW_INDICES, ROW_INDICES, ROW_INDICES, ROW_INDICES, st.booleans(), st.booleans())
def test_any_incremental_run_equals_a_full_run(
    previous_store, tmp_path_factory, added, edited, retitled, deleted, shuffles, erases
):
    def replace_in_rows(indices, replacement, column):
        return pl.when(pl.int_range(pl.len()).is_in([7, *indices])).then(replacement).otherwise(column).alias(column)

    changed = REVIEWS.with_columns(
        replace_in_rows(edited[1:], pl.col("text") + " The lift was broken.", "text"),
        replace_in_rows(retitled, pl.lit("Dreadful beds"), "title"),
        replace_in_rows(edited[:5], 6 - pl.col("rating"), "rating"),
    ).remove(pl.int_range(pl.len()).is_in([11, *deleted]))
    new_reviews = REVIEWS[[3, *added]].with_columns(pl.col("user") + "-new", pl.col("text") + " A superb sauna.")
    rows = pl.concat([new_reviews, changed]).sample(fraction=1, shuffle=shuffles, seed=0)
    exclusion_settings = {"exclude.users": ["guest-001"]} if erases else {}

    open_key(Store(previous_store), None)  # otherwise each copy creates a separate key, and the digests differ
    tables = []
    for keeps_cache in (True, False):
        out = shutil.copytree(previous_store, tmp_path_factory.mktemp("night") / "out", symlinks=True)
        caches = sorted(Store(out).results_directory.glob("*/cache"))
        assert len(caches) == 3
        for cache in () if keeps_cache else caches:
            shutil.rmtree(cache)
        release = run_pipeline(out, rows, "justify", **exclusion_settings)
        cached = {name: table for result in release.results.values() for name, table in result.cache.items()}
        assert len(cached["cache/annotated_reviews"].read()) == release.tables["reviews"].size.rows
        stored = {name: rows for name, rows in read_all_rows(out).items() if name != "rejects"}  # has the input path
        tables.append(stored | {name: table.read().rows() for name, table in cached.items() if name != PROFILES_TABLE})
        tables[-1][PROFILES_TABLE] = [part.to_pylist() for part in cached[PROFILES_TABLE].memory_map_parts()]
    assert tables[0] == tables[1]


def test_mapped_profiles_explain_like_loaded_profiles_and_outlive_their_files(previous_store, tmp_path):
    shutil.copytree(previous_store, out := tmp_path / "out", symlinks=True)
    pairs = REVIEWS.select(user_id="user", item_id="item")
    justify_result = Store(out).require_published_release().results["justify"]
    tastes_directory = justify_result.tables["tastes"].directory
    moved_directory = tastes_directory.rename(tmp_path / "tastes")
    mapped = whyrec.open(out)
    moved_directory.rename(tastes_directory)
    justify_result.cache[PROFILES_TABLE].parts[1].unlink()
    loaded = whyrec.open(out)
    shutil.rmtree(out)
    explanations = mapped.explain_pairs(pairs)
    assert explanations.equals(loaded.explain_pairs(pairs))
    assert "personal" in explanations["source"]


def test_only_new_and_edited_reviews_are_annotated_and_classified(previous_store, tmp_path, monkeypatch):
    annotated_texts = []
    classified_sentences = []
    annotate_texts = sentences.annotate_texts
    read_passages = OpinionNetwork.read_passages

    def record_texts(texts, *arguments):
        annotated_texts.extend(texts)
        return annotate_texts(texts, *arguments)

    def record_passages(network, tokens, passages):
        for start, end in pairwise(passages.sentence_offsets):
            classified_sentences.append(" ".join(tokens.word_types.gather(passages.word_types[start + 1 : end])))
        return read_passages(network, tokens, passages)

    monkeypatch.setattr(sentences, "annotate_texts", record_texts)
    monkeypatch.setattr(OpinionNetwork, "read_passages", record_passages)
    release = Store(previous_store).require_published_release()
    caches = {
        name: PreviousResultCache.from_result(result, result.manifest.method)
        for name, result in release.results.items()
    }
    reviews = release.tables["reviews"].read()
    reviews[5, "text"] = "A superb sauna. We will return."
    new_review = reviews.head(1).with_columns(pl.col("review_id") - 1, text=pl.lit("A dreadful lift."))
    # The model's cached output is independent of the rating, so a new rating needs no inference.
    reviews = pl.concat([reviews.with_columns(liking=1 - pl.col("liking")), new_review])

    annotated = sentences.annotate_reviews(Annotate(), caches["annotate"], reviews).tables["sentences"]
    aspects._find_opinions_and_terms(
        Aspects(), {"all": 1}, caches["aspects"], annotated, release.tables["items"].read()
    )
    assert annotated_texts == ["A superb sauna. We will return.", "A dreadful lift."]
    assert classified_sentences == ["A superb sauna .", "We will return .", "A dreadful lift ."]
    assert PreviousResultCache.from_result(release.results["annotate"], "other code or settings") is None


def test_unchanged_parts_are_stored_once_and_outlive_the_release_that_wrote_them(spark, tmp_path):
    out = tmp_path / "out"
    store = Store(out)
    partition_settings = {"spark.partitions": 4 * EngineSelector(is_quiet=True).create_engine().count_cores()}
    run_pipeline(out, REVIEWS.head(-3), "annotate", **partition_settings)
    release = run_pipeline(out, REVIEWS, "annotate", **partition_settings)
    for name in ("reviews", "sentences"):
        link_counts = [part.stat().st_nlink for part in release.tables[name].parts]
        assert link_counts.count(2) >= len(link_counts) - 2 > 0

    def count_stored_bytes():
        return sum({file.stat().st_ino: file.stat().st_size for file in store.results_directory.rglob("*.*")}.values())

    rows = read_all_rows(out)
    initial_bytes = count_stored_bytes()
    garbage = find_garbage(store, 1, timedelta(0))
    expected_freed_bytes = count_freed_bytes(path for path in garbage if path.parent == store.results_directory)
    delete_garbage(store, garbage, timedelta(0))
    assert (read_all_rows(out), initial_bytes - count_stored_bytes()) == (rows, sum(expected_freed_bytes.values()))
    assert {part.stat().st_nlink for part in store.results_directory.rglob("*.parquet")} == {1}
