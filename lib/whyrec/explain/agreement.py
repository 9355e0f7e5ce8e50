"""Whether a generated sentence agrees with what an item's reviewers say, as the opinion model hears it."""

import polars as pl

from whyrec.config.sections import Annotate
from whyrec.explain.evidence import LOWERCASE_WORDS
from whyrec.nlp.annotator import annotate_texts
from whyrec.nlp.lemmas import lemmatize_nouns
from whyrec.nlp.mentions.linking import link_opinions
from whyrec.nlp.mentions.mentions import SENTENCE_COLUMNS, find_mentions
from whyrec.nlp.mentions.nouns import find_nouns
from whyrec.nlp.mentions.spellings import to_key
from whyrec.nlp.opinion_labels import OVERALL
from whyrec.nlp.opinion_network import list_general_topics
from whyrec.nlp.quote_grades import FITNESS, MIN_FITNESS, TEXT_RULES
from whyrec.nlp.unfit import contains_any
from whyrec.schema.served_tables import QUOTES
from whyrec.schema.types import UNCATEGORISED
from whyrec.store.results import StoredTable, filter_by_keys

_CONDITIONS = "if unless whether"


class Facts:
    def __init__(
        self,
        highlights: pl.DataFrame,
        candidates: pl.DataFrame,
        items: pl.DataFrame,
        aspects: StoredTable,
        quotes: pl.DataFrame = QUOTES.empty,
    ) -> None:
        """A generated sentence may use the nouns of `highlights`, `candidates` and the further praise in `quotes`."""
        self._verdicts = highlights.select("item_id", "topic", "verdict")
        quoted_aspects = candidates.select("item_id", "aspect", topic=pl.col("topics").list.first())
        praised_aspects = quoted_aspects.join(self._verdicts.filter(verdict="praised"), on=["item_id", "topic"])
        self._praised_aspects = praised_aspects.select("item_id", "aspect", has_praised_aspect=True).unique()
        self._items = items.with_columns(pl.col("category").fill_null(UNCATEGORISED))
        self._vocabulary = (
            filter_by_keys(aspects.scan(), "category", self._items["category"])
            .with_columns(
                key=to_key(pl.col("aspect")),
                # `aspects` does not say why an aspect has a topic of the shop or the category, so it always applies.
                from_taxonomy=~pl.col("topic").is_in(list_general_topics()),
                is_banned=False,
                is_category_topic=False,
            )
            .unique(["category", "key"], keep="first", maintain_order=True)
            .collect()
        )
        said = [
            candidates.select("item_id", "text"),
            quotes.select("item_id", "text"),
            *(highlights.select("item_id", text=name) for name in ("praise", "topic")),
        ]
        words = (
            pl.concat(said).select("item_id", noun=LOWERCASE_WORDS).explode("noun", empty_as_null=False).drop_nulls()
        )
        self._words = words.with_columns(noun=lemmatize_nouns(words["noun"]))

    def agree_with(self, written: pl.DataFrame) -> pl.Series:
        """Return whether each `generated` sentence is true of its `item_id`, and passes the tests of a quote.

        A true sentence praises a praised topic, judges no other, and has no noun that the item's quotes lack.
        """
        texts = written["generated"].str.head(1).str.to_uppercase() + written["generated"].str.slice(1) + "."
        annotated = annotate_texts(texts, Annotate())
        described = written.select("item_id").join(
            self._items.select("item_id", "category"), on="item_id", how="left", maintain_order="left"
        )
        sentences = (
            described[annotated["row"]].hstack(annotated).with_columns(review_id="row", liking=pl.lit(None, pl.Float32))
        )
        sentences = sentences.with_columns(**{name: None for name in SENTENCE_COLUMNS if name not in sentences})
        opinions = link_opinions(sentences, find_nouns(sentences)).opinions
        mentions = find_mentions(sentences, self._items, self._vocabulary, opinions).remove(polarity="neutral")
        judged = mentions.join(self._verdicts, on=["item_id", "topic"], how="left")
        judged = judged.join(self._praised_aspects, on=["item_id", "aspect"], how="left")
        # "The gym is spacious" praises the gym, even if the model files it under a topic that the page lacks.
        judged = judged.with_columns(is_praised=pl.coalesce(pl.col("verdict") == "praised", "has_praised_aspect"))
        is_true = (pl.col("polarity") == "positive") & (
            pl.col("is_praised").fill_null(False) | (pl.col("topic") == OVERALL)
        )
        agreeing = judged.filter(is_true.all().over("review_id"), "is_praised", FITNESS >= MIN_FITNESS)["review_id"]
        nouns = sentences.select("row", "item_id", noun="nouns").explode("noun", empty_as_null=False)
        inventing = nouns.join(self._words, on=["item_id", "noun"], how="anti")["row"]
        tags = pl.col("tags")
        is_broken = ~tags.str.contains("A") | tags.str.contains(r"(?:[ICD]|DA)\.$")  # "the view from", "was a great"
        is_rejected = pl.any_horizontal(is_broken, contains_any(_CONDITIONS), *TEXT_RULES.values())
        refused = pl.concat([inventing, sentences.filter(is_rejected)["row"]])
        row = pl.int_range(pl.len())
        has_digit = pl.col("generated").str.contains(r"\d")
        return written.select(row.is_in(agreeing.implode()) & ~row.is_in(refused.implode()) & ~has_digit).to_series()
