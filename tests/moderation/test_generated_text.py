"""Harmful text in the diff of two releases and in PETER's output, without a pipeline run."""

from datetime import UTC, datetime

import polars as pl
import pytest

from whyrec.config.sections import Exclude
from whyrec.explain.generation import add_generated_sentences
from whyrec.moderation.classifier import Harm
from whyrec.report.changes import diff_published_text
from whyrec.schema.types import SPECIAL_TOKENS
from whyrec.store.releases import Release
from whyrec.store.results import Manifest, Recency, Result, StoredTable, TableSize


def write_release(directory, praise):
    """Write a release whose only highlight quotes `praise`."""
    sentences = pl.DataFrame({"sentence_id": [1], "review_id": [1], "item_id": ["inn"], "text": [praise]})
    highlights = pl.DataFrame(
        {"item_id": ["inn"], "topic": ["pool"], "verdict": ["praised"], "praise": [praise], "sentence_ids": [[1]]}
    ).with_columns(complaint=pl.lit(None, pl.String))
    tables = {"sentences": sentences, "quotes": sentences.with_columns(topic=pl.lit("pool")), "highlights": highlights}
    for name, table in tables.items():
        (directory / name).mkdir(parents=True)
        table.write_parquet(directory / name / "part-00000.parquet")
    now = datetime.now(UTC)
    manifest = Manifest(
        stage="justify",
        fingerprint=directory.name,
        inputs={},
        forgotten=[],
        settings={},
        tables=dict.fromkeys(tables, TableSize(rows=1, parts=1)),
        counts={},
        seconds=0,
        finished_at=now,
    )
    return Release({"justify": Result(directory, manifest, Recency(now, now))})


def test_the_diff_masks_the_old_and_the_new_text(tmp_path):
    before = write_release(tmp_path / "before", "The pool is warm, but the lifeguard is obese.")
    after = write_release(tmp_path / "after", "Priya keeps the pool clean.")
    changes = diff_published_text(before, after, Exclude())
    expected = (f"[withheld: text {Harm.PERSONAL_ABUSE}]", "[name] keeps the pool clean.")
    assert changes.select("before", "after").rows() == [expected]


@pytest.mark.parametrize(("word", "is_withheld"), [("swindler", True), ("pool", False)])
def test_a_harmful_generated_sentence_is_withheld(word, is_withheld, tmp_path):
    torch = pytest.importorskip("torch")
    from whyrec.model.forward_pass import PeterConfig
    from whyrec.model.network import Peter
    from whyrec.model.saved import Model

    torch.manual_seed(0)
    vocabulary = [*SPECIAL_TOKENS, *(f"{word} {letter}" for letter in "abcdefghijklmnopqrstuvwxyz")]
    words = pl.DataFrame({"word": vocabulary, "feature": [entry not in SPECIAL_TOKENS for entry in vocabulary]})
    network = Peter(PeterConfig(2, 2, len(words), 6, 16, 32, 1, 2, 0.0, False, True, True)).eval()
    rows = pl.DataFrame({"user_id": ["user"], "item_id": ["inn"], "aspect": ["pool"], "topic": ["pool"]})
    model = Model(network, words, rows["user_id"], rows["item_id"], None)
    model.save(tmp_path)
    unfiltered = model.predict(rows)["generated"].item()
    assert word in unfiltered

    tables = {"model": StoredTable(tmp_path, TableSize(), "model")}
    rows = rows.with_columns(generated=pl.lit(None, pl.String))
    filled = add_generated_sentences(rows, pl.Series([True]), tables, pl.DataFrame(), Exclude(), check_agreement=False)
    assert filled["generated"].item() == (None if is_withheld else unfiltered)
