"""The command and the job that explain user-item pairs from an external recommender."""

from typing import Annotated

from typer import Argument, Option

from whyrec.cli.options import StoreDirectory

PairsFile = Annotated[str, Argument(metavar="PAIRS", help="A table of users and items, in any supported input format.")]
ResultFile = Annotated[str, Argument(metavar="RESULT", help="The output file: .csv, .jsonl or .parquet.")]
GenerateCount = Annotated[
    int, Option(min=0, max=20_000, help="Also generate a PETER sentence for this many leading rows.")
]


def explain(
    output_directory: StoreDirectory, pairs: PairsFile, result: ResultFile, generate: GenerateCount = 500
) -> None:
    """Explain the pairs of your own recommender. Writes one row for each input row, in the same order."""
    import polars as pl

    from whyrec.serving.reader import ReleaseReader
    from whyrec.stages.recommend.pairs import (
        EMPTY_PAIRS,
        count_unknown,
        get_known_id_tables,
        log_unknown_counts,
        plan_pairs,
        read_pairs,
        write_result,
    )
    from whyrec.store.releases import Store
    from whyrec.store.results import filter_by_keys

    store = Store(output_directory)
    files, target = plan_pairs(store, pairs, result)
    pair_rows = pl.concat([EMPTY_PAIRS, *(rows for file in files for rows in read_pairs(*file))])
    release = store.require_published_release()
    reader = ReleaseReader.from_release(store, release, pair_rows["user_id"])
    rows = reader.explain_pairs(pair_rows, generate)
    matched_ids = [
        filter_by_keys(ids.scan(), column, rows[column]).collect()
        for ids in get_known_id_tables(release.tables).values()
        for column in ids.columns
    ]
    log_unknown_counts(count_unknown(rows, matched_ids))
    write_result(rows.lazy(), target)
    source_counts = rows["source"].value_counts(sort=True).rows()
    shares = "".join(f", {source} {count / len(rows):.1%}" for source, count in source_counts)
    print(f"{len(rows):,} pairs{shares}: {target}")


def explain_pairs(
    output_directory: StoreDirectory, pairs: PairsFile, result: ResultFile, generate: GenerateCount = 500
) -> None:
    """Run `whyrec explain` on Spark, for more pairs than fit in one machine's memory."""
    from whyrec.runner.pair_explanation import explain_on_spark
    from whyrec.stages.recommend.pairs import plan_pairs
    from whyrec.store.releases import Store

    store = Store(output_directory)
    files, target = plan_pairs(store, pairs, result)
    explain_on_spark(store, files, target, generate)
    print(result)
