"""Build the concept table of the stage `key_points`: cluster the words of reviews by a sentence encoder's vectors.

`concept_seeds.txt` fixes the concepts of common opinion words, because an encoder puts opposites such as "small" and
"large" close together. Every other word joins its base form, its correct spelling, or a near synonym.
"""

import re
import string
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
import torch
import transformers

from whyrec.nlp import tagger
from whyrec.nlp.lemmas import load_general_frequencies
from whyrec.nlp.tokens import tokenize
from whyrec.stages.key_points.concepts import Role
from whyrec.util.arrays import Array

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SEEDS_PATH = Path(__file__).with_name("concept_seeds.txt")
_MIN_WORD_COUNT = 4
_BATCH_SIZE = 512
_MIN_ACRONYM_SHARE = 0.3  # of a word's occurrences, with a capital after the first letter
_MIN_INFLECTION_SIMILARITY = 0.6  # below it are accidents such as "news" and "new"
_MIN_SYNONYM_SIMILARITY = 0.82  # below it, related words such as "lunch" and "dinner" outnumber synonyms
_SYNONYM_LEADER_COUNT = 10_000  # a rarer word attracts no synonyms, since its vector is unreliable
_MIN_CORRECTION_RATIO = 30  # of a word's frequency in general English to its misspelling's
_MIN_CORRECTION_SIMILARITY = 0.45  # below it are other words, such as "buttery" for "battery"
_MIN_UNAMBIGUOUS_LENGTH = 9  # a word this long is seldom one edit from another word
_MIN_MISSPELLING_LENGTH = 5  # most shorter words are one edit from a commoner one
# A suffix, its replacement, and the tags of the words that it applies to: "cleaner" as a noun is not "clean".
_SUFFIX_RULES = (
    ("'s|s|es", "", "NPVA"),
    ("ies|ied|ier|iest|ily", "y", "NVAR"),
    ("ed|ing", "", "VA"),
    ("ed|ing", "e", "VA"),
    ("e?r|e?st|y|ly", "", "AR"),
    ("er|est", "", "AR"),
    ("ness", "", "N"),
    (r"(.)\1(?:ed|ing|er|est|y)", r"\1", "VA"),
)
_DERIVATION_SUFFIX = re.compile("(?<=e)[dr]$|y$|'?s$")  # "juicer" is not a misspelling of "juice"
_NEGATIVE_AFFIX = re.compile("^(?:un|in|im|il|ir|dis|non|mis|anti|over|under|de)|less$|free$")


@dataclass(frozen=True)
class Entry:
    concept: str
    opposite: str | None = None
    role: int = Role.CONTENT.value
    is_misspelt: bool = False


def distill_concepts(data_directory: Path) -> pl.DataFrame:
    texts = pl.read_parquet(data_directory / "opinions" / "unlabelled.parquet")["text"]
    vocabulary = build_vocabulary(texts)
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
    return cluster_words(vocabulary, embed_texts(vocabulary["word"].to_list()), tokenizer.get_vocab().keys())


def build_vocabulary(texts: pl.Series) -> pl.DataFrame:
    """Return each common `word` of `texts`, commonest first, with its usual `tag` and `is_acronym`."""
    tokens = tokenize(texts)
    weights = tagger.compute_word_weights(tokens).tag
    tags = tagger.tag_spans(tokens.word, tokens.offsets[:-1], tokens.offsets[1:], weights)
    counts = pl.DataFrame({"word_type": tokens.word, "tag": tags}).group_by("word_type", "tag").len()
    counts = counts.with_columns(
        word=tokens.lower.gather(counts["word_type"]),
        has_inner_capital=tokens.word_types.str.contains(".[A-Z]").gather(counts["word_type"]),
    )
    by_tag = counts.group_by("word", "tag").agg(pl.sum("len"), capitalised=pl.col("len").dot("has_inner_capital"))
    words = by_tag.group_by("word").agg(
        pl.col("tag").sort_by("len", "tag").last().replace_strict({ord(tag): tag for tag in string.printable}),
        count=pl.sum("len"),
        is_acronym=pl.sum("capitalised") >= _MIN_ACRONYM_SHARE * pl.sum("len"),
    )
    is_common = pl.col("count") >= _MIN_WORD_COUNT
    common_words = words.filter(is_common, pl.col("word").str.contains("^[a-z][a-z'-]{0,24}$"))
    return common_words.sort("count", "word", descending=[True, False])


def embed_texts(texts: list[str]) -> Array:
    """Return the encoder's unit vector for each of `texts`."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
    encoder = transformers.AutoModel.from_pretrained(ENCODER).eval()
    order = np.argsort([len(ids) for ids in tokenizer(texts).input_ids], kind="stable")  # to minimise padding
    vectors = np.empty((len(texts), encoder.config.hidden_size), np.float32)
    for start in range(0, len(texts), _BATCH_SIZE):
        indices = order[start : start + _BATCH_SIZE]
        batch = tokenizer([texts[index] for index in indices], padding=True, return_tensors="pt")
        with torch.no_grad():
            states = encoder(**batch).last_hidden_state * batch.attention_mask[..., None]
        vectors[indices] = torch.nn.functional.normalize(states.sum(1)).numpy()
    return vectors


def cluster_words(vocabulary: pl.DataFrame, vectors: Array, dictionary: Collection[str]) -> pl.DataFrame:
    """Return the concept table. `vectors` has a row for each of `vocabulary`. No word of `dictionary` is misspelt."""
    words = vocabulary["word"].to_list()
    tags = vocabulary["tag"].to_list()
    indices = {word: index for index, word in enumerate(words)}
    frequencies = dict(load_general_frequencies().iter_rows())
    entries = read_seeds()
    leader_vectors = vectors[:_SYNONYM_LEADER_COUNT]
    is_leader = np.array([word in entries for word in words[:_SYNONYM_LEADER_COUNT]])

    def find_base_form(index: int) -> str | None:
        bases = (base for base in _iter_base_forms(words[index], tags[index]) if base in indices)
        if ord(tags[index]) == tagger.ADJECTIVE:  # "stuffy" has a meaning, although "stuff" has none
            bases = (base for base in bases if base not in entries or entries[base].role != Role.IGNORED)
        return next((b for b in bases if vectors[indices[b]] @ vectors[index] >= _MIN_INFLECTION_SIMILARITY), None)

    def find_correction(index: int) -> str | None:
        correction = None if words[index] in dictionary else _find_commoner_spelling(words[index], frequencies)
        if correction not in indices or _DERIVATION_SUFFIX.sub("", words[index]) == correction:
            return None
        is_similar = vectors[indices[correction]] @ vectors[index] >= _MIN_CORRECTION_SIMILARITY
        return correction if is_similar or len(words[index]) >= _MIN_UNAMBIGUOUS_LENGTH else None

    def find_synonym(index: int) -> str | None:
        similarities = (leader_vectors @ vectors[index]) * is_leader
        leader = int(similarities.argmax())
        is_similar = similarities[leader] >= _MIN_SYNONYM_SIMILARITY and ord(tags[index]) not in (
            tagger.NAME,
            tagger.NUMBER,
        )
        has_same_sign = _NEGATIVE_AFFIX.findall(words[index]) == _NEGATIVE_AFFIX.findall(words[leader])
        is_content = is_similar and entries[words[leader]].role in (Role.CONTENT, Role.VERDICT)
        return words[leader] if is_content and has_same_sign else None

    def assign_entry(word: str) -> Entry:
        if word in entries:
            return entries[word]
        index = indices[word]
        entries[word] = Entry(word)
        base = find_base_form(index)
        if base not in dictionary and (correction := find_correction(index)):
            entries[word] = replace(assign_entry(correction), is_misspelt="-" not in word)
        elif base:
            base_entry = assign_entry(base)
            entries[word] = replace(base_entry, is_misspelt=base_entry.is_misspelt and word not in dictionary)
        elif synonym := find_synonym(index):
            entries[word] = entries[synonym]
        elif index < _SYNONYM_LEADER_COUNT:
            is_leader[index] = True
        return entries[word]

    for word in words:
        assign_entry(word)
    table = pl.DataFrame([{"word": word, **vars(entry)} for word, entry in entries.items()], infer_schema_length=None)
    table = table.join(vocabulary.select("word", "is_acronym"), on="word", how="left")
    return table.with_columns(pl.col("role").cast(pl.UInt8), pl.col("is_acronym").fill_null(False)).sort("word")


def read_seeds() -> dict[str, Entry]:
    """Return the entry of each word and idiom of `SEEDS_PATH`."""
    entries = dict[str, Entry]()
    names_by_role = dict[str, str]()
    for line in SEEDS_PATH.read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        if line.startswith("["):
            role, *words = line.split()
            name = names_by_role.setdefault(role, words[0])
            entries |= dict.fromkeys(words, Entry(name, role=Role[role.strip("[]").upper()].value))
            continue
        synonyms, _, antonyms = (side.split() for side in line.partition("|"))
        for words, opposite_words in ((synonyms, antonyms), (antonyms, synonyms)):
            entries |= {word: Entry(words[0], next(iter(opposite_words), None)) for word in words}
    return {word.replace("_", " "): entry for word, entry in entries.items()}


def _iter_base_forms(word: str, tag: str) -> Iterator[str]:
    for suffixes, replacement, tags in _SUFFIX_RULES:
        for suffix in [suffixes] if "(" in suffixes else suffixes.split("|"):
            base = re.sub(f"(?<=..){suffix}$", replacement, word)
            if tag in tags and base != word:
                yield base


def _find_commoner_spelling(word: str, frequencies: dict[str, float]) -> str | None:
    """Return a word that is one edit from `word` and far commoner in general English, if there is one."""
    if len(word) < _MIN_MISSPELLING_LENGTH:
        return None
    edits = set[str]()
    for index in range(1, len(word)):  # a different first letter mostly makes another word
        head = word[:index]
        tail = word[index:]
        edits |= {head + tail[1:], head + tail[1:2] + tail[0] + tail[2:]}
        edits |= {head + letter + rest for letter in string.ascii_lowercase + "'" for rest in (tail, tail[1:])}
    correction = max(sorted(edits), key=lambda edit: frequencies.get(edit, 0))
    is_far_commoner = frequencies.get(correction, 0) > _MIN_CORRECTION_RATIO * frequencies.get(word, 0)
    return correction if is_far_commoner else None
