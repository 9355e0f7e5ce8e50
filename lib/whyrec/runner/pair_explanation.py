"""Explain another recommender's pairs on the engine, from one release."""

from collections.abc import Sequence
from pathlib import Path

from whyrec.config.sections import Config
from whyrec.engine.adapter import Context
from whyrec.io.readers.batches import InputSplit
from whyrec.pipeline import progress
from whyrec.pipeline.computing import discard_on_failure
from whyrec.pipeline.job import Job
from whyrec.serving.tables import require_candidates, should_check_generated
from whyrec.stages.ingest.plans import ReadPlan
from whyrec.stages.recommend.pairs import log_unknown_counts
from whyrec.stages.recommend.stage import explain_pairs
from whyrec.store.releases import Store
from whyrec.store.results import get_result_key


def explain_on_spark(store: Store, files: Sequence[tuple[InputSplit, ReadPlan]], target: Path, generate: int) -> None:
    store.require_published_release()
    with Job.start(store, Config()) as job:
        release = job.lease.hold_latest()
        tables = require_candidates(release.tables)
        uncommitted = store.create_uncommitted_result("explain", "pairs")
        job.lease.hold_output(get_result_key(uncommitted.directory.name))
        engine = job.engine_selector.create_engine(sum(piece.byte_count for piece, _ in files))
        context = Context(uncommitted, engine)
        with (
            discard_on_failure(uncommitted),
            engine.activate(),
            progress.show_progress("explain", lambda: context.session),
        ):
            explain_pairs(
                context, tables, job.exclusions.quotes, files, target, generate, should_check_generated(release)
            )
        log_unknown_counts(context.writer.get_counts())
        uncommitted.discard()
