"""The commands that manage the releases in an output directory."""

from datetime import timedelta
from typing import Annotated

from typer import Option

from whyrec.cli.options import ConfigFile, Force, Overrides, RunName, StoreDirectory
from whyrec.util.errors import UserError


def publish(
    output_directory: StoreDirectory,
    name: RunName = None,
    force: Force = False,
    is_strict: Annotated[
        bool, Option("--check", help="Also refuse any share of rejects above publish.max_rejected.")
    ] = False,
    discard: Annotated[bool, Option("--discard", help="Discard the run instead, so that gc can delete it.")] = False,
    allow_older: Annotated[bool, Option("--allow-older", help="Allow replacing a later run's results.")] = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Publish the stages that ran with --no-publish, or that a check has refused."""
    from whyrec.config.loading import load_config
    from whyrec.pipeline.job import Job
    from whyrec.publish import publishing
    from whyrec.store.releases import Store
    from whyrec.store.runs import REFUSED_RUN, UNNAMED_RUN, Run

    settings = load_config(config, overrides or ())
    run = Run.open(Store(output_directory), name or UNNAMED_RUN)
    if not (name or run.is_waiting) and (refused_run := Run.open(run.store, REFUSED_RUN)).is_waiting:
        run = refused_run
    elif force and run.record.published and publishing.has_rejected_model(run):  # it was published without the model
        run.record.published = False
        run.save()
    if not (run.is_waiting or (name and run.record.made)):
        raise UserError(f"Nothing in {run.store.root} is waiting to be published. `whyrec status` lists the runs.")
    if discard:
        run.drop_stages(*run.record.made)
    elif run.record.published:
        print("This run is published already.")
    else:
        with Job.start(run.store, settings) as job:
            run = job.lease.hold_run(run.name or UNNAMED_RUN)
            release = publishing.publish_run(
                job, run, settings, force=force, allow_older=allow_older, is_strict=is_strict
            )
        print(f"Release {release.number}: {run.store.address}" if release.number else "Nothing was published.")


def gate(
    output_directory: StoreDirectory, name: RunName = None, config: ConfigFile = None, overrides: Overrides = None
) -> None:
    """Compare a model trained with --no-publish with the published model. A rejected model is not published."""
    from whyrec.cli.display import print_scores
    from whyrec.config.loading import load_config
    from whyrec.pipeline.job import Job
    from whyrec.publish import gate
    from whyrec.store.releases import Store
    from whyrec.store.runs import UNNAMED_RUN, Run
    from whyrec.tracking import uploads

    run = Run.open(Store(output_directory), name or UNNAMED_RUN)
    settings = load_config(config, overrides or ())
    if not (run.is_waiting and "train" in run.record.made):
        raise UserError(f"The run {run.name!r} has no unpublished model. Train one with --no-publish first.")
    with Job.start(run.store, settings) as job:
        training, verdict = gate.run_gate(job, job.lease.hold_run(name or UNNAMED_RUN), settings.gate)
        uploads.upload_verdict(run.store, settings.mlflow, training, verdict)
    print_scores({"candidate": verdict.candidate, "champion": verdict.champion or {}})
    print("Promoted." if verdict.promoted else f"Rejected: {verdict.summary}.")


def rollback(output_directory: StoreDirectory, config: ConfigFile = None, overrides: Overrides = None) -> None:
    """Restore the previous release, without anything that has since been erased, pulled or rejected."""
    from whyrec.config.loading import load_config
    from whyrec.pipeline.job import Job
    from whyrec.publish.publishing import roll_back
    from whyrec.store.releases import Store

    store = Store(output_directory)
    settings = load_config(config, overrides or ())
    current = store.require_published_release()
    with Job.start(store, settings) as job:
        restored = roll_back(job, settings)
        print(f"Release {restored.number} returns to release {current.previous}: {store.address}")


def gc(
    output_directory: StoreDirectory,
    keep: Annotated[int, Option(min=1, help="The number of releases to keep.")] = 2,
    grace_hours: Annotated[float, Option(min=0, help="Keep unfinished results that are newer than this.")] = 24,
    yes: Annotated[bool, Option("--yes", help="Delete the files instead of listing them.")] = False,
) -> None:
    """List old releases and unreferenced results. With --yes, delete them."""
    from rich.filesize import decimal

    from whyrec.store import garbage
    from whyrec.store.releases import Store
    from whyrec.store.sharing import count_freed_bytes

    store = Store(output_directory).require_existing()
    grace_period = timedelta(hours=grace_hours)
    sizes = count_freed_bytes(garbage.find_garbage(store, keep, grace_period))
    paths = garbage.delete_garbage(store, list(sizes), grace_period) if yes else list(sizes)
    for path in paths:
        print(f"{decimal(sizes[path]):>10}  {path.relative_to(store.data_directory)}")
    total_size = decimal(sum(sizes[path] for path in paths))
    print(f"Deleted {total_size}." if yes else f"Nothing was deleted. Add --yes to free {total_size}.")
