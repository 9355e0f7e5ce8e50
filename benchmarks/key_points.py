"""Measure the key points.

python -m benchmarks.key_points gold                matches on ABKPA, beside a lexical and an embedding baseline
python -m benchmarks.key_points members STORE SEED  random members of specific key points, to be read
python -m benchmarks.key_points kernels STORE       CPU time, stability, and one item that has all the reviews
"""

import time
from pathlib import Path

import numpy as np
import polars as pl
import typer

from benchmarks.data import read_gold_records
from whyrec.config.sections import Exclude, KeyPoints
from whyrec.nlp.lemmas import lemmatize_nouns, load_general_frequencies
from whyrec.nlp.opinions import find_opinions
from whyrec.nlp.tokens import tokenize
from whyrec.schema.key_point_tables import KEY_POINTS
from whyrec.stages.key_points import opinions as encoding
from whyrec.stages.key_points.concepts import encode_phrases
from whyrec.stages.key_points.grouping import build_key_points, index_opinions
from whyrec.stages.key_points.matching import find_members
from whyrec.store.releases import Store
from whyrec.util.arrays import pack_lists

app = typer.Typer()
NEW_REVIEW_SHARE = 0.005
LARGE_ITEM_COPY_COUNT = 8
SMOOTHING_FREQUENCY = 1e-3  # a word's weight is this / (this + its frequency), a smooth inverse frequency


def read_opinions(texts):
    """Return the opinions of `texts`, each with its `text`, and the `words` of its target and opinion."""
    tokens = tokenize(texts)
    sentences = pl.DataFrame({"text": texts, "review_id": range(len(texts))}).with_columns(liking=pl.lit(None, float))
    opinions = find_opinions(sentences, tokens).opinions
    first_tokens = tokens.offsets[opinions["sentence"].to_numpy()]

    def get_span(name):
        starts, ends = (first_tokens + opinions[f"{name}_{edge}"].to_numpy() for edge in ("start", "end"))
        return pl.when(pl.Series(ends > starts)).then(tokens.get_span_texts(starts, np.maximum(ends, starts + 1)))

    return opinions.select(
        "topic",
        text=texts.gather(opinions["sentence"]),
        is_praise=pl.col("polarity") == "positive",
        target=get_span("target"),
        words=pl.concat_str(get_span("target"), get_span("words"), separator=" ", ignore_nulls=True),
    )


def encode_as_one_item(opinions):
    concepts = encode_phrases(opinions["words"], opinions["is_praise"])
    encoded = opinions.with_columns(
        item_id=pl.lit(""),
        review_id=0,
        is_generic=False,
        concepts=pack_lists(*concepts),
        subject=encode_phrases(opinions["target"], opinions["is_praise"]).last_ids,
    )
    return index_opinions(encoded).filter(pl.col("concept_count") > 0)


def score_by_concepts(sentences, labels):
    opinions = encode_as_one_item(sentences)
    candidates = encode_as_one_item(labels)
    members = find_members(candidates, opinions)
    matches = {
        "text": opinions["text"].gather(members["opinion"]),
        "label": candidates["text"].gather(members["candidate"]),
    }
    return pl.DataFrame(matches).unique().with_columns(score=1.0)


def score_by_cosine(sentences, labels, embed_words):
    """Return the highest cosine of two opinions of one polarity, each a weighted sum of its lemmas' vectors."""
    words = pl.concat([sentences["words"], labels["words"]]).str.to_lowercase().str.extract_all(r"[a-z']+")
    occurrences = words.to_frame("word").with_row_index().explode("word").drop_nulls()
    occurrences = occurrences.with_columns(word=lemmatize_nouns(occurrences["word"]))
    vocabulary = occurrences["word"].unique().sort()
    frequencies = vocabulary.to_frame().join(load_general_frequencies(), on="word", how="left", maintain_order="left")
    weights = SMOOTHING_FREQUENCY / (SMOOTHING_FREQUENCY + frequencies["frequency"].fill_null(0).to_numpy())
    word_vectors = embed_words(vocabulary.to_list()) * weights[:, None]
    vectors = np.zeros((len(words), word_vectors.shape[1]))
    np.add.at(vectors, occurrences["index"].to_numpy(), word_vectors[vocabulary.search_sorted(occurrences["word"])])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    pairs = sentences.select("text", "is_praise").join(
        labels.select(label="text", is_label_praise="is_praise"), how="cross", maintain_order="left_right"
    )
    pairs = pairs.with_columns(score=(vectors[: len(sentences)] @ vectors[len(sentences) :].T).ravel())
    return pairs.filter(pl.col("is_praise") == pl.col("is_label_praise")).group_by("text", "label").agg(pl.max("score"))


@app.command("gold")
def measure_gold():
    """Print the precision and recall of matches. A baseline has the threshold that gives the same number of them."""
    from distil.concepts import embed_texts

    gold = pl.DataFrame(read_gold_records("key_points.jsonl.gz"))
    pairs = pl.concat(
        gold.select("text", label=column, is_match=column == "matches").explode("label").drop_nulls()
        for column in ("matches", "non_matches")
    )
    sentences = read_opinions(pairs["text"].unique().sort())
    labels = read_opinions(pairs["label"].unique().sort())
    scores_by_method = {
        "concepts": score_by_concepts(sentences, labels),
        "lemmas": score_by_cosine(sentences, labels, lambda words: np.eye(len(words))),
        "static embedding": score_by_cosine(sentences, labels, embed_texts),
    }
    predicted_count = len(pairs.join(scores_by_method["concepts"], on=["text", "label"]))
    print(f"{len(pairs):,} pairs, {pairs['is_match'].sum()} matches, {predicted_count} predicted")
    for method, scores in scores_by_method.items():
        ranked = pairs.join(scores, on=["text", "label"]).sort(-pl.col("score"), "text", "label")
        correct_count = ranked["is_match"].head(predicted_count).sum()
        recall = correct_count / pairs["is_match"].sum()
        print(f"{method}: precision {correct_count / predicted_count:.0%}, recall {recall:.0%}")


@app.command("members")
def print_members(store: Path, seed: int, count: int = 25):
    """Print `count` members of each polarity, each with its key point's label."""
    tables = Store(store).require_published_release().tables
    specific = tables["key_points"].read().filter(is_generic=False)
    members = specific.select("polarity", "label", sentence_id="sentence_ids").explode("sentence_id").sort(pl.all())
    sample = members.filter(pl.int_range(pl.len()).shuffle(seed).over("polarity") < count)
    texts = tables["sentences"].select("sentence_id", "text").read()
    for polarity, label, _, text in sample.join(texts, on="sentence_id").iter_rows():
        print(f"{polarity} [{label}] {text}")


@app.command("kernels")
def measure_kernels(store: Path):
    tables = Store(store).require_published_release().tables
    inputs = {
        "mentions": tables["mentions"].select(*encoding.MENTION_COLUMNS).read(),
        "sentences": tables["sentences"].select(*encoding.SENTENCE_COLUMNS).read(),
        "reviews": tables["reviews"].select(*encoding.REVIEW_COLUMNS).read(),
        "items": tables["items"].select(*encoding.ITEM_COLUMNS).read(),
    }

    def group_opinions(description, opinions, previous=KEY_POINTS.empty):
        start_time = time.process_time()
        key_points = build_key_points(KeyPoints(), opinions, previous).tables["key_points"]
        print(f"{description}: {len(key_points):,} key points, {time.process_time() - start_time:.2f} CPU s")
        return key_points

    encoding.encode_opinions(Exclude(), **inputs | {"mentions": inputs["mentions"].head(1000)})  # loads the kernels
    start_time = time.process_time()
    opinions = encoding.encode_opinions(Exclude(), **inputs)
    print(f"encoding {len(inputs['reviews']):,} reviews: {time.process_time() - start_time:.2f} CPU s")
    previous = group_opinions("first run", opinions.filter(pl.col("review_id") / 2**63 > NEW_REVIEW_SHARE))
    current = group_opinions(f"{NEW_REVIEW_SHARE:.1%} more reviews", opinions, previous)
    print(f"same id and label: {len(previous.join(current, on=['key_point_id', 'label'])) / len(previous):.2%}")
    copies = [
        opinions.with_columns(pl.col("review_id") ^ copy, item_id=pl.lit("")) for copy in range(LARGE_ITEM_COPY_COUNT)
    ]
    group_opinions(f"one item with {len(copies) * len(inputs['reviews']):,} reviews", pl.concat(copies))


if __name__ == "__main__":
    app()
