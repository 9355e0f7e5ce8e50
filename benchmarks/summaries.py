"""python -m benchmarks.summaries [aspects] [oposum] [space]: compare the output with human labels and summaries."""

import re
import sys
import tempfile
from collections import Counter
from itertools import pairwise

import nltk
import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.data import read_gold_records
from whyrec.config.loading import load_config
from whyrec.nlp.lemmas import lemmatize_nouns
from whyrec.pipeline.registry import select_stages
from whyrec.runner.execution import RunRequest, run_pipeline
from whyrec.store.releases import Store

MAX_WORDS = 50
SPACE_MAX_WORDS = 75  # about the length of its general summaries
SYSTEMS = {
    "defaults": (None,),
    "paper": ("paper",),
    "paper's random baseline": ("paper", "justify.summary=random"),
}


def run_justify(rows, config, *settings):
    """Run rows of (category, item, text) up to justify."""
    with tempfile.TemporaryDirectory() as directory:
        reviews = pl.DataFrame(rows, ["category", "item", "text"], orient="row").with_row_index("user")
        reviews.write_parquet(f"{directory}/reviews.parquet")
        reviews.select("item", "category").unique().write_parquet(f"{directory}/items.parquet")
        store = Store(f"{directory}/out")
        stages = select_stages(None, "justify")
        run_pipeline(
            RunRequest(
                store,
                stages,
                [f"{directory}/reviews.parquet"],
                [f"{directory}/items.parquet"],
                load_config(config, settings),
            )
        )
        return {name: table.read() for name, table in store.require_published_release().tables.items()}


def compute_rouge(summary, references, size):
    """Return the mean ROUGE-`size` F score over `references`, from n-gram counts without stemming."""

    def count_ngrams(text):
        words = re.findall(r"[a-z0-9]+", text.lower())
        return Counter(words if size == 1 else pairwise(words))

    actual = count_ngrams(summary or "")
    return np.mean(
        [
            200 * (actual & expected).total() / max(1, actual.total() + expected.total())
            for expected in map(count_ngrams, references)
        ]
    )


def summarize_with_lexrank(reviews, max_words):
    """Continuous LexRank over tf-idf cosines."""
    sentences = [sentence for review in reviews for sentence in nltk.sent_tokenize(review)]
    vectors = TfidfVectorizer().fit_transform(sentences)
    transitions = (vectors @ vectors.T).toarray() + 1e-9
    transitions = transitions / transitions.sum(1, keepdims=True)
    rank = np.full(len(sentences), 1 / len(sentences))
    for _ in range(100):
        rank = 0.15 / len(sentences) + 0.85 * rank @ transitions
    return join_within_word_limit(sentences, np.argsort(-rank), max_words)


def join_within_word_limit(sentences, order, max_words):
    selected = []
    for index in order:
        if len(" ".join([*selected, sentences[index]]).split()) <= max_words:
            selected.append(sentences[index])
    return " ".join(selected)


def summarize_randomly(reviews, max_words):
    sentences = [sentence for review in reviews for sentence in nltk.sent_tokenize(review)]
    return join_within_word_limit(sentences, np.random.default_rng(0).permutation(len(sentences)), max_words)


BASELINES = {"LexRank": summarize_with_lexrank, "random sentences": summarize_randomly}


def compare_oposum_summaries():
    products = read_gold_records("summaries.jsonl.gz")
    rows = [(product["domain"], product["item"], review) for product in products for review in product["reviews"]]
    summaries = {}
    for name, summarise in BASELINES.items():
        summaries[name] = {product["item"]: [summarise(product["reviews"], MAX_WORDS)] * 2 for product in products}
    for name, settings in SYSTEMS.items():
        justified = run_justify(rows, *settings, f"justify.words={MAX_WORDS}")["justifications"]
        summaries[name] = {item: sides for item, *sides in justified.select("item_id", "text", "complaints").rows()}
    for index, side in enumerate(("praise", "complaints")):
        for name, texts in summaries.items():
            print(
                f"{side}, {name}:",
                format_scores([(texts[product["item"]][index], product[side]) for product in products]),
            )


def compare_space_summaries():
    """Score each hotel's paragraphs, cut to the word limit, and its `summary`, against the general summaries."""
    hotels = read_gold_records("space.jsonl.gz")
    reviews = {hotel["item"]: [" ".join(review["sentences"]) for review in hotel["reviews"]] for hotel in hotels}
    rows = [("hotels", item, text) for item, texts in reviews.items() for text in texts]
    summaries = {
        name: {item: summarise(texts, SPACE_MAX_WORDS) for item, texts in reviews.items()}
        for name, summarise in BASELINES.items()
    }
    for name, settings in SYSTEMS.items():
        justified = run_justify(rows, *settings, f"justify.words={SPACE_MAX_WORDS}")["justifications"]
        words = pl.concat_str("text", "complaints", separator=" ", ignore_nulls=True).str.split(" ")
        summaries[name] = dict(justified.select("item_id", words.list.head(SPACE_MAX_WORDS).list.join(" ")).rows())
        if name == "defaults":
            summaries["defaults, the column summary"] = dict(justified.select("item_id", "summary").rows())
    for name, texts in summaries.items():
        pairs = [(texts[hotel["item"]], hotel["summaries"]["general"]) for hotel in hotels]
        print(f"SPACE, {name}:", format_scores(pairs))


def format_scores(pairs):
    """Format the ROUGE scores and lengths of `pairs` of a summary and its references."""
    scores = [[compute_rouge(*pair, size) for pair in pairs] for size in (1, 2)]
    formatted = ", ".join(
        f"ROUGE-{n} {np.mean(values):.1f} ± {np.std(values, ddof=1) / len(values) ** 0.5:.1f}"
        for n, values in enumerate(scores, 1)
    )
    lengths = [len((text or "").split()) for text, _ in pairs]
    return f"{formatted} (standard errors); {np.mean(lengths):.0f} words, {lengths.count(0)} empty"


def compare_aspects():
    """Print the precision of the top 50 aspects. One is correct if it is a complete gold term of its domain."""
    records = read_gold_records("aspect_sentiment.jsonl.gz")
    rows = [(record["domain"], record["domain"], record["text"]) for record in records]
    for name in ("paper", "defaults"):
        for (domain,), aspects in (
            run_justify(rows, *SYSTEMS[name])["aspects"].partition_by("category", as_dict=True).items()
        ):
            terms = [
                term["term"].lower().rpartition(" ")
                for record in records
                if record["domain"] == domain
                for term in record["aspects"]
            ]
            heads = lemmatize_nouns(pl.Series([head for _, _, head in terms]))
            labelled = {before + space + head for (before, space, _), head in zip(terms, heads, strict=True)}
            top = aspects.sort("relevance", descending=True, nulls_last=True)["aspect"].head(50)
            misses = [aspect for aspect in top if aspect not in labelled]
            print(f"{name}, {domain}: {1 - len(misses) / len(top):.0%} of {len(top)}; missed: {', '.join(misses)}")


if __name__ == "__main__":
    comparisons = {"aspects": compare_aspects, "oposum": compare_oposum_summaries, "space": compare_space_summaries}
    for comparison_name in sys.argv[1:] or comparisons:
        comparisons[comparison_name]()
