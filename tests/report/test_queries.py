"""The analysts' queries and notebooks."""

import re

import duckdb
import nbformat
import polars as pl
import pytest
from nbclient import NotebookClient
from scipy.stats import binomtest

from tests.conftest import ROOT
from whyrec import synthetic

QUERIES = re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / "queries.md").read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def database(demo):
    return duckdb.connect().execute((demo.out / "views.sql").read_text())


@pytest.mark.parametrize("query_index", range(len(QUERIES)))
def test_each_documented_query_returns_rows(database, query_index):
    rows = database.sql(QUERIES[query_index]).pl()
    assert len(rows) > 0 or re.search("rejects|rising", QUERIES[query_index])  # the demo has none
    assert not any(column.is_null().all() for column in rows if len(rows))


def test_opinion_by_quarter_has_the_right_denominators_and_intervals(database, demo):
    view = database.sql("FROM opinion_by_quarter WHERE aspect = 'pool' ORDER BY quarter").pl()
    row = view.row(1, named=True)
    in_quarter = pl.col("reviewed_at").dt.truncate("1q").dt.date() == row["quarter"]
    mentions = demo["mentions"].filter(in_quarter, aspect="pool")
    assert (row["reviews"], row["mentioning"]) == (
        len(demo["reviews"].filter(in_quarter)),
        mentions["review_id"].n_unique(),
    )
    assert row["praising"] == mentions.filter(polarity="positive")["review_id"].n_unique()
    interval = binomtest(row["praising"], row["mentioning"]).proportion_ci(method="wilson")
    assert (row["praise_low"], row["praise_high"]) == pytest.approx(interval, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebook_has_no_stored_outputs_and_runs(path, demo, monkeypatch, tmp_path):
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    monkeypatch.setenv("WHYREC_OUT", str(demo.out))
    synthetic.generate_corpus(guests=200)[0].write_csv(tmp_path / "reviews.csv")
    monkeypatch.setenv("WHYREC_INPUT", str(tmp_path / "reviews.csv"))
    monkeypatch.setenv("WHYREC_STEPS", "2")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert [cell for cell in notebook.cells if cell.cell_type == "code"][-1].outputs
