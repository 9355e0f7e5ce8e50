"""The commands that import, export and score files in external formats."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from whyrec.cli.options import ConfigFile, Force, OutputDirectory, Overrides, StoreDirectory
from whyrec.util.errors import UserError

if TYPE_CHECKING:
    import polars as pl

    from whyrec.store.releases import Release, Store

_SCORE_COLUMNS = ("reference", "generated", "feature", "rating", "predicted_rating", "system")


def import_(
    file: Annotated[Path, Argument(metavar="FILE", help="A table of examples, or PETER's reviews.pickle.")],
    out: OutputDirectory,
    index: Annotated[
        Path | None, Option(metavar="DIR", help="The split's index files. Default: `1`, next to the pickle.")
    ] = None,
    force: Force = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Import training examples. Train on them with `whyrec run --out DIR --from train`."""
    from whyrec.cli.display import print_results
    from whyrec.config.loading import load_config
    from whyrec.runner.execution import import_examples
    from whyrec.stages.examples.files import read_examples
    from whyrec.store.releases import Store

    settings = load_config(config, overrides or ())
    examples = read_examples(file, index, settings.ingest.split_seed)
    print_results([import_examples(Store(out), examples, settings, force)])


def export(
    output_directory: StoreDirectory,
    format: Annotated[
        Literal["feed", "peter", "extra", "mlflow", "catalog"],
        Argument(
            metavar="FORMAT",
            help="feed: every item's page. peter or extra: those papers' files. mlflow: a model. catalog: every table.",
        ),
    ],
    name: Annotated[
        str, Argument(metavar="TARGET", help="A feed's file, a Spark catalog namespace, or a new or empty directory.")
    ],
) -> None:
    """Write the pages as JSON Lines, a paper's files, the explainer for MLflow, or the tables to a catalog."""
    from whyrec.serving.pyfunc import save_pyfunc
    from whyrec.store.releases import Store

    store = Store(output_directory)
    release = store.require_published_release()
    if format == "feed":
        _export_feed(store, release, name)
        return
    if format == "catalog":
        from whyrec.engine.catalog import export_tables
        from whyrec.engine.session import start_spark

        table_names = export_tables(start_spark(), release.tables, name, release.number)
        print(f"{name}: {', '.join(table_names)}")
        return
    target = Path(name)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UserError(f"{target} is not an empty directory. Pass a new or empty directory as TARGET.")
    target.mkdir(parents=True, exist_ok=True)
    if format == "mlflow":
        save_pyfunc(release.tables, target)
        print(f"mlflow models serve --env-manager local --model-uri {target}")
    elif format == "extra":
        _export_extra(release, target)
    else:
        _export_peter(release, target)


def _export_feed(store: "Store", release: "Release", address: str) -> None:
    from whyrec.io.filesystem import resolve_path
    from whyrec.serving.feed import write_feed
    from whyrec.serving.snapshots import apply_exclusions, open_snapshot
    from whyrec.store.exclusions import read_exclusions

    snapshot = apply_exclusions(open_snapshot(release), release, read_exclusions(store))
    page_count = write_feed(snapshot.pages, resolve_path(address))
    print(f"{page_count:,} pages of release {release.number}: {address}")


def _export_extra(release: "Release", target: Path) -> None:
    from whyrec.stages.evaluate.extra_files import write_extra

    members = release.get_table("explanation_members").read()
    explanations = release.get_table("explanations").read()
    reviews = release.get_table("reviews").scan().select("review_id", "user_id", "item_id", "rating", "reviewed_at")
    record_count = write_extra(members, explanations, reviews.collect(), target)
    print(f"{record_count:,} records: {target}")


def _export_peter(release: "Release", target: Path) -> None:
    from whyrec.stages.examples.files import write_peter

    examples = release.get_table("examples").read()
    evaluation = release.results.get("evaluate")
    has_current_predictions = evaluation and "predictions" in evaluation.tables and not release.is_stale(evaluation)
    predictions = release.get_table("predictions").read() if has_current_predictions else None
    write_peter(examples, predictions, target)
    print(f"{len(examples):,} examples: {target}")


def score(
    file: Annotated[
        Path,
        Argument(
            metavar="FILE",
            help="A table with reference and generated. Optional: feature, rating, predicted_rating, system.",
        ),
    ],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Compute the papers' metrics for the predictions of any system."""
    import json

    from whyrec.cli.display import print_scores
    from whyrec.model.rating_metrics import compute_rating_metrics
    from whyrec.stages.evaluate.text_metrics import compute_text_metrics

    scores = {}
    for (system,), rows in _read_predictions(file).partition_by("system", as_dict=True).items():
        has_only_ratings = not rows["generated"].count() and rows["predicted_rating"].count()
        text_scores = {} if has_only_ratings else compute_text_metrics(rows)
        scores[system or "value"] = text_scores | compute_rating_metrics(rows)
    if as_json:
        print(json.dumps(scores if len(scores) > 1 else next(iter(scores.values())), indent=1))
    else:
        print_scores(scores)


def _read_predictions(file: Path) -> "pl.DataFrame":
    """Read and validate the input of `whyrec score`, and parse its ratings as numbers."""
    from whyrec.io import values
    from whyrec.io.layouts import make_table_layout
    from whyrec.stages.ingest.tables import read_table

    rows = read_table(file, make_table_layout({name: name for name in _SCORE_COLUMNS}, ("reference", "generated")))
    if rows.is_empty():
        raise UserError(f"{file} contains no rows.")
    lacks_reference = rows["reference"].is_null()
    if lacks_reference.any() and rows["generated"].count():
        raise UserError(f"Row {lacks_reference.arg_true()[0] + 1} of {file} has no reference. Fix or remove it.")
    for name in ("rating", "predicted_rating"):
        raw_values = values.normalize_missing(rows[name])
        rows = rows.with_columns(values.as_number(raw_values).alias(name))
        invalid_values = raw_values.filter(rows[name].is_null()).drop_nulls()
        if len(invalid_values):
            raise UserError(f"The column {name} of {file} holds {invalid_values[0]!r}, which is not a number.")
    return rows
