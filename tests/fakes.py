"""Fake stages that need no JVM, and a fake object store, for tests of the publishing rules.

Every row identifies its origin: `item_id` is the day of its input, and a model's outputs equal its `train.seed`.
The stage functions have the names of the real ones in the stage registry.
"""

import secrets
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import polars as pl
from fsspec.implementations.local import LocalFileSystem
from upath import UPath

from tests.ingest.reading import run_first_pass, run_second_pass
from whyrec.exclusions.erased_rows import ERASED_REVIEWS, remove_erased_rows
from whyrec.exclusions.matching import is_excluded
from whyrec.io import filesystem
from whyrec.pipeline.registry import STAGES
from whyrec.schema.tables import TABLES
from whyrec.schema.types import SPECIAL_TOKENS
from whyrec.stages.ingest.ids import add_review_ids
from whyrec.store.output import Output

OUTPUTS = {stage.name: stage.outputs for stage in STAGES}


def write_stage_tables(context, stage, **rows_by_table):
    """Write the tables of `stage`. Tables missing from `rows_by_table` are empty, and missing columns are null."""
    tables = {name: TABLES[name].empty for name in OUTPUTS[stage] if name in TABLES}
    for name, rows in rows_by_table.items():
        tables[name] = pl.concat([tables[name], rows], how="diagonal_relaxed").select(TABLES[name].names)
    return context.write_output(Output(tables))


def _list_items(reviews):
    return reviews.select("item_id").unique()


def ingest(context, settings, files, erased, **_):
    statistics = run_first_pass(files, settings, erased=erased)
    reviews, rejects, _ = run_second_pass(statistics)
    if statistics.report.erased_reviews:
        context.write_output(Output({ERASED_REVIEWS: pl.concat(statistics.report.erased_reviews)}))
    erasures = pl.DataFrame(
        [(name, statistics.report.erased[name]) for name in erased.digests], TABLES["erasures"].schema, orient="row"
    )
    return write_stage_tables(
        context,
        "ingest",
        reviews=add_review_ids(reviews, 1),
        rejects=rejects,
        erasures=erasures,
        items=_list_items(reviews),
    )


def erase_users(context, settings, reviews, rejects, erased, **_):
    reviews, rejects = (remove_erased_rows(table.read(), erased).rows for table in (reviews, rejects))
    return write_stage_tables(context, "ingest", reviews=reviews, rejects=rejects, items=_list_items(reviews))


def annotate(context, settings, reviews):
    """Write each line of a review as one sentence."""
    lines = reviews.read().with_columns(pl.col("text").str.split("\n")).explode("text", empty_as_null=False)
    sentence_id = pl.col("review_id") + pl.int_range(pl.len()).over("review_id")
    return write_stage_tables(context, "annotate", sentences=lines.with_columns(sentence_id=sentence_id))


def _read_quotable_sentences(sentences, exclude):
    return sentences.read().remove(is_excluded(exclude)) if exclude else sentences.read()


def group(context, settings, exclude, sentences):
    return write_stage_tables(context, "group", explanation_members=_read_quotable_sentences(sentences, exclude))


def extract_aspects(context, settings, sentences, **_):
    return write_stage_tables(context, "aspects", mentions=sentences.read())


def find_key_points(context, settings, exclude, sentences, **_):
    labels = _read_quotable_sentences(sentences, exclude).rename({"text": "label", "sentence_id": "label_sentence_id"})
    return write_stage_tables(context, "key_points", key_points=labels)


def analyse(context, settings, **_):
    return write_stage_tables(context, "analyse")


def build_item_pages(context, settings, exclude, sentences, **_):
    quotes = _read_quotable_sentences(sentences, exclude)
    return write_stage_tables(context, "justify", quotes=quotes, candidates=quotes)


def examples(context, settings, sentences, exclude=None, **_):
    rows = _read_quotable_sentences(sentences, exclude).rename({"text": "sentence"})
    words = rows.select(word=pl.col("sentence").str.to_lowercase().str.extract_all(r"\w+").explode().unique().sort())
    return write_stage_tables(context, "examples", examples=rows, user_ids=rows, vocabulary=words.drop_nulls())


def train(context, settings, user_ids, vocabulary, **_):
    words = pl.DataFrame({"word": [*SPECIAL_TOKENS, *vocabulary.read()["word"]], "feature": False})
    for name, rows in {"users": user_ids.read().select("user_id"), "words": words}.items():
        with filesystem.replace_atomically(context.draft.directory / "model" / f"{name}.parquet") as path:
            rows.write_parquet(path)
    filesystem.write_text(context.draft.directory / "model" / "seed", str(settings.seed))
    context.writer.add_directory("model")
    return write_stage_tables(context, "train")


def read_model_seed(model_directory):
    return int((model_directory / "seed").read_text())


def evaluate(context, settings, model, examples, **_):
    predictions = examples.read().rename({"sentence": "reference"})
    return write_stage_tables(
        context, "evaluate", predictions=predictions, mix=pl.DataFrame({"weight": [read_model_seed(model.directory)]})
    )


def recommend(context, settings, reviews, candidates, model=None, **_):
    quotes = candidates.read().select("item_id", explanation="text", sentence_ids=pl.concat_list("sentence_id"))
    rows = reviews.read().select("user_id").join(quotes, how="cross")
    rows = rows.with_columns(rank=pl.int_range(pl.len()), predicted_rating=model and read_model_seed(model.directory))
    return write_stage_tables(context, "recommend", recommendations=rows)


def install_fake_stages(monkeypatch):
    """Replace the stages with fakes, and disable the other slow functions, which have separate tests."""
    monkeypatch.setattr("whyrec.pipeline.computing.resolve_name", lambda name: globals()[name.partition(":")[2]])
    monkeypatch.setattr("whyrec.model.saved.Model.load", read_model_seed)
    # The gate rejects the models with an even seed.
    monkeypatch.setattr("whyrec.stages.evaluate.model_metrics.score_on", lambda seed, *_: {"USR": seed % 2})
    monkeypatch.setattr("whyrec.pipeline.computing.iter_stage_diagnostics", lambda _: ())
    monkeypatch.setattr("whyrec.serving.snapshots.Explainer", lambda *_: SimpleNamespace(explain=lambda pairs: pairs))
    for name in (
        "os.fsync",
        "whyrec.engine.session.start_spark_in_background",
        "whyrec.cli.display.print_results",
        "whyrec.publish.publishing.write_report",
        "whyrec.tracking.uploads._upload_to_run",
        "whyrec.tracking.uploads.can_track",
        "whyrec.serving.snapshots.RatingPredictor",
        "whyrec.serving.snapshots.load_mix",
    ):
        monkeypatch.setattr(name, lambda *_, **__: None)


class FakeBucketFileSystem(LocalFileSystem):
    """A local file system with object store semantics: atomic uploads, implicit directories, no links or locks."""

    def put_file(self, source, target, **_):
        self.pipe_file(target, Path(source).read_bytes())

    def pipe_file(self, target, data, mode="overwrite"):
        target = Path(self._strip_protocol(target))
        if mode == "create" and target.exists():
            raise FileExistsError(target)
        upload = Path(tempfile.gettempdir(), secrets.token_hex(8))
        upload.write_bytes(data)
        target.parent.mkdir(parents=True, exist_ok=True)
        upload.replace(target)

    def rm(self, path, recursive=False):
        path = Path(self._strip_protocol(path))
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()

    def info(self, path, **options):
        return super().info(path, **options) | {"ETag": ""}


def install_fake_bucket(monkeypatch):
    """Resolve `s3://` followed by a local path to the fake object store."""
    resolve_path = filesystem.resolve_path
    bucket = FakeBucketFileSystem(skip_instance_cache=True)
    monkeypatch.setattr(type(UPath("file:///")), "fs", property(lambda _: bucket))
    monkeypatch.setattr(
        filesystem,
        "resolve_path",
        lambda name: UPath(f"file://{name[5:]}") if str(name).startswith("s3://") else resolve_path(name),
    )
