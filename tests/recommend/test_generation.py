"""PETER's generated sentences are published only if they agree with the item's highlights."""

import polars as pl

from tests.justify.test_highlights import BED, DIRTY
from tests.justify.test_stage import build_reviews
from whyrec.explain.agreement import Facts
from whyrec.store.releases import Store

EXPECTED_AGREEMENT = {
    "the bed is very comfortable": True,
    "the bed is very uncomfortable": False,
    "the pool is wonderful": False,
    "the bed is comfortable and the pool is clean": False,
    "the breakfast is delicious": False,
    "the bed is comfortable and has a canopy": False,
    "the bed is great for 2": False,
    "if the bed is very comfortable": False,
    "the bed is damn comfortable": False,
    "also the bed is very comfortable": False,
    "comfortable bed": False,
    "the bed": False,
    "": False,
}


def test_generated_sentence_must_match_praised_highlight_and_add_no_claim(pipeline):
    tables = pipeline([*build_reviews("inn", *[BED] * 9), *build_reviews("inn", *[DIRTY] * 6, rating=1)], to="justify")
    aspects = Store(tables.out).require_published_release().tables["aspects"]
    facts = Facts(tables["highlights"], tables["candidates"], tables["items"], aspects)
    generated = pl.DataFrame({"item_id": "inn", "generated": list(EXPECTED_AGREEMENT)})
    assert dict(zip(EXPECTED_AGREEMENT, facts.agree_with(generated), strict=True)) == EXPECTED_AGREEMENT


def test_generation_covers_pairs_with_varied_sentences_and_counts_withheld_ones(demo):
    generated = demo["recommendations"]["generated"]
    assert generated.count() > 0.8 * len(generated)
    assert generated.drop_nulls().value_counts()["count"].max() < 0.08 * len(generated)
    counts = Store(demo.out).require_published_release().results["recommend"].manifest.counts
    assert sum(count for label, count in counts.items() if "withheld" in label) == generated.null_count()
