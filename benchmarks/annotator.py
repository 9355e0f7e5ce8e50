"""python -m benchmarks.annotator [SPACY_MODEL]: score the annotator against human labels."""

import sys
import zlib
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from benchmarks.data import HOTELS, read_gold_lines, read_gold_records
from benchmarks.measure import time_call
from whyrec.config.sections import Annotate
from whyrec.nlp.annotator import annotate_texts
from whyrec.nlp.tokens import tokenize


@dataclass
class Document:
    text: str = ""
    sentence_starts: list = field(default_factory=list)
    paragraph_starts: list = field(default_factory=list)
    tags: dict = field(default_factory=dict)  # by the word's character offset


def load_treebank():
    """Return the treebank's reviews, with a space between sentences and a line break between paragraphs."""
    documents = []
    gap = ""
    position_in_text = 0
    for line in read_gold_lines("ewt_reviews.conllu.gz"):
        if line.startswith("# newdoc"):
            documents.append(Document())
        elif line.startswith("# newpar"):
            gap = "\n"
        elif line.startswith("# text = "):
            document = documents[-1]
            document.text += gap if document.text else ""
            position_in_text = len(document.text)
            document.sentence_starts.append(position_in_text)
            if gap == "\n":
                document.paragraph_starts.append(position_in_text)
            document.text += line.removeprefix("# text = ").rstrip("\n")
            gap = " "
        elif (fields := line.split("\t"))[0].isdigit():
            position_in_text = document.text.index(fields[1], position_in_text)
            document.tags[position_in_text] = fields[3]
            position_in_text += len(fields[1])
    return documents


def compute_f1(predicted, expected):
    return 200 * len(predicted & expected) / (len(predicted) + len(expected))


def score_syntax(settings):
    documents = load_treebank()
    sentences = annotate_texts(pl.Series([document.text for document in documents]), settings)
    starts = set()
    predicted_tags = {}
    position_in_text = 0
    for row, position, text, tags in sentences.select("row", "position", "text", "tags").rows():
        position_in_text = documents[row].text.index(text, position_in_text if position else 0)
        starts.add((row, position_in_text))
        tokens = tokenize(pl.Series([text]))
        for token, tag in zip(tokens.word_types.gather(tokens.word), tags, strict=True):
            position_in_text = documents[row].text.index(token, position_in_text)
            # The treebank splits "mini-bar" and "food's"; each part of a hyphenated word takes its tag.
            predicted_tags |= {
                (row, position_in_text + offset): tag
                for offset in range(len(token))
                if not offset or token[offset - 1] == "-"
            }
            position_in_text += len(token)
    gold = {
        (row, position_in_text): tag
        for row, document in enumerate(documents)
        for position_in_text, tag in document.tags.items()
    }
    expected = {
        (row, position_in_text)
        for row, document in enumerate(documents)
        for position_in_text in document.sentence_starts
    }
    paragraph_starts = {
        (row, position_in_text)
        for row, document in enumerate(documents)
        for position_in_text in document.paragraph_starts
    }

    def compute_tag_f1(tag_letters, gold_tags):
        return compute_f1(
            {key for key in gold if predicted_tags.get(key, ".") in tag_letters},
            {key for key in gold if gold[key] in gold_tags},
        )

    return {
        "sentence starts": compute_f1(starts, expected),
        "sentence starts inside paragraphs": compute_f1(starts - paragraph_starts, expected - paragraph_starts),
        "nouns and names": compute_tag_f1("NP", ("NOUN", "PROPN")),
        "common nouns": compute_tag_f1("N", ("NOUN",)),
        "adjectives": compute_tag_f1("A", ("ADJ",)),
    }


def load_opinions(split_index):
    """Return the SemEval sentences that have a term. Split 0 tuned the thresholds, and split 1 is reported."""
    letters = pl.col("text").str.to_lowercase().str.replace_all(r"[^a-z0-9]", "")
    gold = pl.DataFrame(read_gold_records("opinions.jsonl.gz"), infer_schema_length=None)
    training_sentences = gold.filter(split="train").select(letters).to_series().implode()
    terms = pl.DataFrame(read_gold_records("aspect_sentiment.jsonl.gz"), infer_schema_length=None)
    is_in_split = pl.Series([zlib.crc32(text.encode()) % 2 == split_index for text in terms["text"]])
    return terms.filter(is_in_split, pl.col("aspects").list.len() > 0, ~letters.is_in(training_sentences)).to_dicts()


def score_polarity(records, settings):
    """Return precision and recall by polarity.

    A text is predicted to have a polarity if one sentence has it and none has the opposite. The prediction is correct
    if all the text's gold terms have that polarity.
    """
    sentences = annotate_texts(pl.Series([record["text"] for record in records]), settings)
    polarities_by_row = dict(sentences.group_by("row").agg("polarity").rows())
    scores = {}
    for polarity, opposite in (("positive", "negative"), ("negative", "positive")):
        gold_polarities = [{term["polarity"] for term in record["aspects"]} for record in records]
        is_predicted = np.array(
            [{polarity} == set(polarities_by_row.get(row, ())) - {"neutral"} for row in range(len(records))]
        )
        is_expected = np.array([terms == {polarity} for terms in gold_polarities])
        is_compatible = np.array([terms - {"neutral"} == {polarity} for terms in gold_polarities])
        has_opposite = np.array([opposite in terms for terms in gold_polarities])
        scores[polarity] = {
            "precision": 100 * is_expected[is_predicted].mean(),
            "recall": 100 * is_predicted[is_expected].mean(),
            "precision, allowing neutral terms beside": 100 * is_compatible[is_predicted].mean(),
            f"marked with a {opposite} term": 100 * has_opposite[is_predicted].mean(),
        }
    return scores


if __name__ == "__main__":
    annotate_settings = Annotate(spacy_model=next(iter(sys.argv[1:]), None))
    for name, score in score_syntax(annotate_settings).items():
        print(f"{name}: F1 {score:.1f}")
    for split_index, split_name in enumerate(("tuning", "held-out")):
        for polarity, scores in score_polarity(load_opinions(split_index), annotate_settings).items():
            print(f"{polarity}, {split_name} half:", ", ".join(f"{name} {score:.1f}" for name, score in scores.items()))
    sample = pl.read_parquet(HOTELS)["text"].sample(500 if annotate_settings.spacy_model else 30_000, seed=0)
    print(f"{sample.str.len_bytes().sum() / 1e6 / time_call(annotate_texts, sample, annotate_settings)[0]:.2f} MB/s")
