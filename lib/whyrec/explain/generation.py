"""Generate a PETER sentence about a praised topic of an item, and keep it if it agrees with the highlights."""

from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from whyrec.config.sections import Exclude
from whyrec.exclusions.matching import contains_excluded_text
from whyrec.explain.profiles import Profiles
from whyrec.explain.quote_selector import DEFAULT_MIX, QuoteSelector
from whyrec.moderation.classifier import classify_harm
from whyrec.nlp.lemmas import lemmatize_nouns
from whyrec.store.output import Tables
from whyrec.store.results import filter_by_keys, scan_or_empty

if TYPE_CHECKING:
    from whyrec.model.saved import Model

_MAX_ATTEMPTS = 4
_MAX_QUOTES_PER_TOPIC = 20  # bounds the text that is searched for nouns


def can_generate(tables: Tables) -> bool:
    return "model" in tables and find_spec("torch") is not None


@lru_cache(1)  # a worker runs many tasks, and a result's directory is immutable
def _load_model(directory: Path) -> "Model":
    from whyrec.model.saved import Model

    return Model.load(directory, "cpu")


def add_generated_sentences(
    rows: pl.DataFrame,
    is_requested: pl.Series,
    tables: Tables,
    profiles: pl.DataFrame,
    exclude: Exclude,
    check_agreement: bool,
) -> pl.DataFrame:
    """Fill in `generated` for the `rows` of `recommendations` where `is_requested` is true.

    Harmful and excluded sentences are withheld. With `check_agreement`, so are those that disagree with the highlights.
    """
    if not (can_generate(tables) and is_requested.any()):
        return rows
    model = _load_model(tables["model"].directory)
    pairs = rows.with_row_index().filter(is_requested).select("index", "user_id", "item_id", "aspect", "topic")
    if check_agreement:
        generated = _generate_checked(pairs, model, tables, profiles)
    else:
        generated = pairs.hstack(model.predict(pairs))
    harmless = generated.filter(classify_harm(generated["generated"]).is_null())
    allowed = harmless.remove(contains_excluded_text("generated", exclude))
    return rows.with_columns(rows["generated"].clone().scatter(allowed["index"], allowed["generated"]))


def _generate_checked(pairs: pl.DataFrame, model: "Model", tables: Tables, profiles: pl.DataFrame) -> pl.DataFrame:
    """Return the generated sentences that agree with the highlights, resampling each rejected one."""
    from whyrec.explain.agreement import Facts  # slow to import

    highlights, candidates, items = (
        filter_by_keys(scan_or_empty(tables, name), "item_id", pairs["item_id"]).collect()
        for name in ("highlights", "candidates", "items")
    )
    facts = Facts(highlights, candidates, items, tables["aspects"], _read_praise(tables, pairs["item_id"]))
    praised = highlights.filter(verdict="praised").select("item_id", "topic")
    pending = _add_features(pairs, candidates.remove("is_approved"), praised, profiles, model)
    accepted = [pairs.clear().with_columns(generated=pl.lit(None, pl.String))]
    attempt_count = _MAX_ATTEMPTS if model.network.config.optional_feature else 1  # other models do not sample
    for attempt in range(attempt_count):
        if len(pending):
            clauses = model.predict(pending, attempt=attempt)["generated"]
            # The training examples are split at conjunctions, so a generated clause may start with one.
            generated = pending.with_columns(clauses.str.replace(r"^(and|but) ", ""))
            agrees = facts.agree_with(generated)
            accepted.append(generated.filter(agrees))
            pending = pending.remove(agrees)
    return pl.concat(rows.select("index", "item_id", "generated") for rows in accepted)


def _read_praise(tables: Tables, item_ids: pl.Series) -> pl.DataFrame:
    """Return the `item_id` and `text` of a sample of each topic's positive quotes. Ids are hashes."""
    praise = filter_by_keys(scan_or_empty(tables, "quotes"), "item_id", item_ids).filter(polarity="positive")
    is_sampled = pl.col("sentence_id").rank().over("item_id", "topic") <= _MAX_QUOTES_PER_TOPIC
    return praise.filter(is_sampled).select("item_id", "text").collect()


def _add_features(
    pairs: pl.DataFrame, candidates: pl.DataFrame, praised: pl.DataFrame, profiles: pl.DataFrame, model: "Model"
) -> pl.DataFrame:
    """Add `feature`: the model's word for the pair's aspect or, if that is unusable, for the best usable aspect.

    An aspect is usable if its topic is a praised highlight and its last word is a feature of `model`.
    """
    feature_words = model.words.with_row_index().filter("feature").sort("index")  # by descending frequency
    word_by_lemma = feature_words.select("word", lemma=lemmatize_nouns(feature_words["word"])).unique(
        "lemma", keep="first"
    )
    last_word = pl.col("aspect").str.extract(r"(\S+)$")
    usable = candidates.with_columns(topic=pl.col("topics").list.first()).join(praised, on=["item_id", "topic"])
    usable = usable.join(word_by_lemma, left_on=last_word, right_on="lemma", how="semi")
    selector = QuoteSelector(usable, Profiles.from_tastes(profiles))
    fallback_aspects = selector.select_quotes(selector.list_options(pairs["user_id"], pairs["item_id"]), DEFAULT_MIX)[
        "aspect"
    ]
    marked_pairs = pairs.join(
        usable.select("item_id", "aspect", is_usable=True).unique(),
        on=["item_id", "aspect"],
        how="left",
        maintain_order="left",
    )
    with_aspects = marked_pairs.with_columns(
        aspect=pl.when("is_usable").then("aspect").otherwise(fallback_aspects)
    ).drop_nulls("aspect")
    return with_aspects.with_columns(
        feature=last_word.replace_strict(word_by_lemma["lemma"], word_by_lemma["word"], return_dtype=pl.String)
    )
