"""PYTHONPATH=lib python -m benchmarks.opinions scores|cases|sample|speed: measure the opinion model."""

import sys
import tempfile
import tomllib
from pathlib import Path

import polars as pl

import whyrec
from benchmarks.data import DATA_DIRECTORY, HOTELS
from benchmarks.measure import time_call
from distil.opinions.datasets import read_labelled_file, read_listed_topics
from distil.opinions.metrics import compute_f1_scores
from whyrec.config.sections import Annotate
from whyrec.nlp.annotator import annotate_texts
from whyrec.nlp.opinions import find_opinions
from whyrec.nlp.tokens import tokenize

LABELLED_SETS = {
    "validation": ("opinions/labelled.jsonl.gz", "validation"),
    "Hu and Liu": ("gold/hu_liu.jsonl.gz", "test"),
    "DMASTE": ("gold/dmaste.jsonl.gz", "test"),
    "MEMD and OATS": ("gold/opinions.jsonl.gz", "test"),
}
UNSEEN_PATH = DATA_DIRECTORY / "evaluation" / "opinions.jsonl.gz"  # food and books, for final figures only
UNSEEN_TOPICS_PATH = Path(__file__).with_name("unseen_topics.csv")  # model-labelled, by line of that file
SETS_WITH_TOPICS = ("validation", "unseen, model-labelled")
SAMPLED_CORPORA = ("household.parquet", "apps.parquet", "hotels")
SAMPLED_REVIEW_COUNT = 10_000
SAMPLED_COMPLAINT_COUNT = 200
LETTERS = pl.col("text").str.to_lowercase().str.replace_all(r"[^a-z0-9]", "")


def read_labelled_sets():
    """Return the sentences of all sets. Each review has its own user, and each domain its own item and category."""
    sets = [
        read_labelled_file(DATA_DIRECTORY / path).filter(split=split).with_columns(set=pl.lit(name))
        for name, (path, split) in LABELLED_SETS.items()
    ]
    return pl.concat([*sets, *read_unseen_sets()], how="diagonal_relaxed").with_columns(
        user_id=pl.format("{} {}", "set", "review"), item_id=pl.format("{} {}", "set", "domain")
    )


def read_unseen_sets():
    """Return two unseen domains: with polarities that people labelled, and in part with model-labelled topics."""
    sentences = read_labelled_file(UNSEEN_PATH)
    by_people = sentences.filter(split="test").with_columns(set=pl.format("unseen, {}", "domain"))
    opinion = pl.struct("polarity", "topic")
    labels = pl.read_csv(UNSEEN_TOPICS_PATH).group_by("row").agg(opinions=opinion.filter(pl.col("topic").is_not_null()))
    by_model = sentences.drop("opinions").join(labels, left_on="position", right_on="row")
    return by_people, by_model.sort("position").with_columns(set=pl.lit("unseen, model-labelled"))


def write_inputs(sentences, directory):
    reviews = sentences.group_by("user_id", maintain_order=True).agg(
        pl.first("item_id"), rating=1 + 4 * pl.first("liking"), text=pl.col("text").str.join("\n\n")
    )
    reviews.write_parquet(directory / "reviews.parquet")
    reviews.select("item_id", category="item_id").unique().write_parquet(directory / "items.parquet")


def read_opinions(release):
    opinions = release.table("mentions").remove(polarity="neutral")
    return opinions.join(release.table("sentences").select("sentence_id", "text"), on="sentence_id").collect()


def align_opinions(opinions, sentences):
    """Add the row of the labelled `sentence` that holds each opinion, since the annotator may split differently."""
    labelled = sentences.with_row_index("sentence").select("sentence", "user_id", labelled_letters=LETTERS)
    words = pl.col("opinion").str.to_lowercase().str.replace_all(r"[^a-z0-9]", "")
    labelled_letters = pl.col("labelled_letters")
    is_within = labelled_letters.str.contains(LETTERS, literal=True)
    is_around = LETTERS.str.contains(labelled_letters, literal=True) & labelled_letters.str.contains(
        words, literal=True
    )
    pairs = opinions.with_row_index().join(labelled, on="user_id").filter(is_within | is_around)
    return pairs.sort(labelled_letters.str.len_bytes()).unique("index", keep="first")


def print_set_scores(sentences, opinions):
    for (name,), rows in sentences.group_by("set", maintain_order=True):
        scores = compute_f1_scores(align_opinions(opinions, rows), rows, read_listed_topics(DATA_DIRECTORY))
        if name not in SETS_WITH_TOPICS:
            del scores["topic"]  # people's labels have no general topics
        print(name, scores)


def print_scores():
    sentences = read_labelled_sets()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_inputs(sentences, directory)
        release = whyrec.run(
            directory / "reviews.parquet", directory / "out", directory / "items.parquet", last="aspects"
        )
        print_set_scores(sentences, read_opinions(release))


def print_samples():
    """Print random complaints of each corpus, to be read and labelled."""
    for corpus in SAMPLED_CORPORA:
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            reviews = pl.read_parquet(DATA_DIRECTORY / "corpora" / corpus).sample(SAMPLED_REVIEW_COUNT, seed=0)
            reviews.write_parquet(directory / "reviews.parquet")
            release = whyrec.run(directory / "reviews.parquet", directory / "out", last="aspects")
            complaints = read_opinions(release).filter(polarity="negative").sort("sentence_id", "topic", "opinion")
            print("#", corpus, release.table("topics").collect()["topic"].to_list())
            for row in complaints.sample(SAMPLED_COMPLAINT_COUNT, seed=0).select("topic", "opinion", "text").rows():
                print(*row, sep=" | ")


def is_case_met(expected, actual):
    """Return whether the `actual` opinions, such as "-wait_time", meet each condition of `expected`."""

    def is_present(condition):
        return any(option in (opinion, opinion[0]) for option in condition.split("|") for opinion in actual)

    return all(is_present(condition.lstrip("!")) != condition.startswith("!") for condition in expected.split())


def find_failed_cases():
    """Return the number of hard cases, and a description of each that the model misreads."""
    kinds = tomllib.loads(Path(__file__).with_name("opinion_cases.toml").read_text(encoding="utf-8"))
    cases = [case for kind in kinds.values() for case in kind]
    rows = [
        {"user": str(index), "item": "item", "text": case[0], "rating": case[1]} for index, case in enumerate(cases)
    ]
    with tempfile.TemporaryDirectory() as name:
        pl.DataFrame(rows).write_parquet(reviews := Path(name, "reviews.parquet"))
        opinions = read_opinions(whyrec.run(reviews, Path(name, "out"), last="aspects"))
    sign = pl.col("polarity").replace({"positive": "+", "negative": "-"})
    opinions = opinions.with_columns(label=sign + pl.col("topic").str.replace_all(" ", "_"))
    failures = []
    for index, (text, _, expected) in enumerate(cases):
        actual = opinions.filter(user_id=str(index))["label"].to_list()
        if not is_case_met(expected, actual):
            failures.append(f"{text!r}: expected {expected}, found {actual}")
    return len(cases), failures


def print_cases():
    case_count, failures = find_failed_cases()
    print(*failures, f"{case_count - len(failures)} of {case_count} cases", sep="\n")


def print_speed():
    """Time the model with its decoding. Run it under `taskset -c 0`."""
    texts = pl.read_parquet(HOTELS)["text"].sample(5000, seed=0).unique()
    sentences = annotate_texts(texts, Annotate()).with_columns(review_id="row", liking=pl.lit(None, pl.Float32))
    tokens = tokenize(sentences["text"])
    seconds = min(time_call(find_opinions, sentences, tokens)[0] for _ in range(3))
    print(f"{len(tokens.word) / seconds:,.0f} tokens a second")


if __name__ == "__main__":
    (task,) = sys.argv[1:]
    {"scores": print_scores, "cases": print_cases, "sample": print_samples, "speed": print_speed}[task]()
