"""Create releases. Every release is created here, under the rules that docs/operations.md lists."""

from collections.abc import Callable
from dataclasses import replace

from whyrec.config.sections import Config
from whyrec.pipeline.job import Job
from whyrec.pipeline.registry import EVALUATE, EXAMPLES, TRAIN
from whyrec.publish.checks import check_results
from whyrec.publish.gate import ensure_verdict
from whyrec.publish.repair import repair_release
from whyrec.report import write_report
from whyrec.store.releases import Release
from whyrec.store.results import Result
from whyrec.store.runs import REFUSED_RUN, UNNAMED_RUN, Run
from whyrec.store.verdicts import read_rejected_models, read_verdicts
from whyrec.tracking.uploads import mark_champion
from whyrec.util.errors import UserError
from whyrec.util.messages import log_info, log_warning

_MODEL_AND_EXAMPLE_STAGES = (EXAMPLES.name, TRAIN.name, EVALUATE.name)


class _ChecksFailedError(Exception):
    """Raised when publish checks fail. The message lists the failures."""


def create_release(job: Job, config: Config, propose: Callable[[Release], Release]) -> Release:
    """Repair and publish the release that `propose` builds from the latest one, unless nothing would change.

    `propose` is called again if a concurrent job publishes, or changes the exclusions or verdicts.
    """
    store = job.store
    while True:
        latest = job.lease.hold_latest()
        job = job.reload_shared_state()
        proposed = propose(latest)
        next_release = replace(proposed, results=repair_release(job, proposed).results, number=latest.number + 1)
        is_rollback = proposed.previous != (latest.number or None)
        if next_release.directory_names == latest.directory_names and not is_rollback:
            break
        with store.lock():  # only now, as a repair can take minutes
            if job.reload_shared_state() == job and store.append_release(next_release):
                break
    job.lease.hold_latest()
    release = store.expose_latest_release()
    if release.number:
        write_report(store, release)
        mark_champion(store, config.mlflow, release, ignore_receipt=is_rollback)
    return release


def publish_run(
    job: Job, run: Run, config: Config, *, force: bool = False, allow_older: bool = False, is_strict: bool = False
) -> Release:
    """Merge a run's results into the latest release, if they pass the checks. A model must also pass the gate.

    `force` overrides the checks and the gate, `allow_older` permits replacing newer results, and `is_strict` is as
    in `check_results`.
    """
    new_verdict = ensure_verdict(job, run, config, force)
    job = job.reload_shared_state()
    candidate = _drop_rejected_model(job, run)
    previous_number = job.lease.hold_latest().number

    def merge_candidate(latest: Release) -> Release:
        results = list(candidate.results.values()) if allow_older else _require_newer_results(run, candidate, latest)
        retention = _require_checks(job, candidate, latest, config, force, is_strict)
        return replace(latest.merge_results(results), previous=latest.number or None, retention=retention)

    try:
        release = create_release(job, config, merge_candidate)
    except _ChecksFailedError as failures:
        # An erasure or a pull that came with the refused run must not wait for it.
        create_release(job, config, lambda latest: replace(latest, previous=latest.number or None))
        raise _save_refused_run(run, str(failures)) from None
    if new_verdict and not new_verdict.promoted and release.number == previous_number:
        raise _save_refused_run(run, f"the gate has rejected the model, as {new_verdict.summary}")
    run.record.published = True
    run.save()
    for name in (UNNAMED_RUN, REFUSED_RUN):  # the next call without a name must not build on these
        waiting_run = Run.open(job.store, name)
        if waiting_run.is_waiting:
            waiting_results = waiting_run.open_results()
            obsolete_stages = [stage for stage, result in waiting_results.items() if _is_obsolete(result, run, release)]
            waiting_run.drop_stages(*obsolete_stages)
    return release


def _require_checks(
    job: Job, candidate: Release, latest: Release, config: Config, force: bool, is_strict: bool
) -> dict[str, float]:
    """Raise if a check fails, unless `force` is set. Return the new release's `retention`."""
    result = check_results(candidate, latest, config.publish, is_strict)
    if result.failures and force:
        log_warning(f"Published by --force, although {'; '.join(result.failures)}.")
        return {}
    if result.failures:  # rows that a new erasure or pull removes are no loss, so compare with those removed too
        baseline = replace(latest, results=repair_release(job.reload_shared_state(), latest).results)
        if baseline.directory_names != latest.directory_names:
            result = check_results(candidate, baseline, config.publish, is_strict)
    if result.failures:
        raise _ChecksFailedError("; ".join(result.failures))
    return result.retention


def _save_refused_run(run: Run, reason: str) -> UserError:
    """Keep the run waiting, so that `publish --force` computes nothing again. Return the error to raise."""
    waiting_run = replace(run, name=run.name or REFUSED_RUN)
    waiting_run.save()
    return UserError(
        f"Not published: {reason}. The finished results are kept. If they are correct, run "
        f"`{waiting_run.format_command('publish')} --force`, or repeat the command with --force (force=True in Python)."
    )


def roll_back(job: Job, config: Config) -> Release:
    """Publish the previous release again. Each further call goes back one more release."""

    def get_previous_release(latest: Release) -> Release:
        if previous := job.lease.hold_release(latest.previous):
            return previous
        raise UserError(f"Release {latest.number} has no earlier release to return to.")

    return create_release(job, config, get_previous_release)


def _is_obsolete(waiting_result: Result, published_run: Run, release: Release) -> bool:
    """Return whether `published_run` has published `waiting_result`, or a newer result of the same stage."""
    directory_name = published_run.record.made.get(waiting_result.manifest.stage)
    if directory_name is None:
        return False
    return directory_name == waiting_result.directory.name or release.supersedes(waiting_result)


def has_rejected_model(run: Run) -> bool:
    return TRAIN.name in run.record.made and run.open_results()[TRAIN.name].manifest.model in read_rejected_models(
        run.store
    )


def _drop_rejected_model(job: Job, run: Run) -> Release:
    """Return the results of `run`, except a rejected model with its examples and scores."""
    candidate = Release(run.open_results())
    run_release = run.build_release()
    if TRAIN.name not in candidate.results:
        return candidate
    model_fingerprint = run_release.get_model_fingerprint(candidate.results[TRAIN.name])
    if model_fingerprint not in job.rejected_models:
        return candidate
    verdict = read_verdicts(job.store)[model_fingerprint]
    log_info(
        f"train: left out with its examples and scores, as the gate has rejected it: {verdict.summary}. "
        "Train with other settings or, to publish it, repeat the command with --force."
    )
    # Recommendations are repaired instead, so they must record which model they were computed from.
    other_results = candidate.drop_stages(*_MODEL_AND_EXAMPLE_STAGES).results
    return Release({name: run_release.attach_model_fingerprint(result) for name, result in other_results.items()})


def _require_newer_results(run: Run, candidate: Release, latest: Release) -> list[Result]:
    """Return the results of `candidate` to publish. Raise if one would replace a newer result in `latest`."""
    older_stages = [stage for stage, result in candidate.results.items() if latest.supersedes(result)]
    # A repair during training has recomputed the examples from newer reviews.
    if older_stages == [EXAMPLES.name] and TRAIN.name in candidate.results:
        return list(candidate.drop_stages(EXAMPLES.name).results.values())
    if not older_stages:
        return [
            replace(result, recency=max(result.recency, latest.recency.get(stage, result.recency)))
            for stage, result in candidate.results.items()
        ]
    hint = (
        f"Give it up with `{run.format_command('publish')} --discard`, or publish it all the same with --allow-older."
        if run.name
        else "Run the same command again, to build on that release."
    )
    raise UserError(
        f"Not published: this run's {', '.join(older_stages)} would replace newer results with older ones: "
        f"release {latest.number} comes from reviews that were read later, or from a later run. {hint}"
    )
