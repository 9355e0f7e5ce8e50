"""Decide whether a newly trained model may replace the published one."""

import math
from importlib.util import find_spec

from whyrec.config.sections import Config, Gate
from whyrec.pipeline.job import Job
from whyrec.pipeline.registry import EXAMPLES, INGEST, TRAIN
from whyrec.store.releases import Release
from whyrec.store.results import Result, StoredTable
from whyrec.store.runs import Run
from whyrec.store.verdicts import Verdict, read_verdicts, write_verdict
from whyrec.tracking.uploads import upload_verdict
from whyrec.util.errors import UserError
from whyrec.util.messages import log_warning

Scores = dict[str, float]
_HIGHER_IS_BETTER = {"FMR": True, "BLEU-1": True, "ROUGE-1-F": True, "RMSE": False}
# A champion of another split was trained on the held-out examples, and another recipe is a deliberate trade-off.
_METHOD_SETTINGS = ((TRAIN.name, "recipe"), (EXAMPLES.name, "split"), (INGEST.name, "split_seed"))


def compare_scores(candidate: Scores, champion: Scores | None, settings: Gate) -> Verdict:
    """Promote `candidate` if its scores are finite, reach the floors and are within tolerance of `champion`'s."""
    reasons = [f"{name} is not a number" for name, value in candidate.items() if not math.isfinite(value)]
    for name, floor in {"USR": settings.min_usr, "FCR": settings.min_fcr}.items():
        if candidate.get(name, floor) < floor:
            reasons.append(f"{name} is {candidate[name]:.3f}, below the floor of {floor}")
    for name, is_higher_better in _HIGHER_IS_BETTER.items():
        if champion and name in champion and name in candidate:
            loss = (champion[name] - candidate[name]) * (1 if is_higher_better else -1)
            if loss > champion[name] * (settings.text_tolerance if is_higher_better else settings.rating_tolerance):
                reasons.append(f"{name} is {candidate[name]:.3f} against the champion's {champion[name]:.3f}")
    return Verdict(promoted=not reasons, reasons=reasons, candidate=candidate, champion=champion)


def run_gate(job: Job, run: Run, settings: Gate) -> tuple[Result, Verdict]:
    """Record a verdict on the run's model, which every later release follows."""
    run_release = run.build_release()
    verdict = _compare_models(run_release, job.lease.hold_latest().tables.get("model"), settings)
    training = run_release.results[TRAIN.name]
    write_verdict(job.store, run_release.get_model_fingerprint(training), verdict)
    return training, verdict


def ensure_verdict(job: Job, run: Run, config: Config, force: bool) -> Verdict | None:
    """Evaluate the run's model unless it has a verdict, and promote it with `force`. Return a new verdict."""
    if TRAIN.name not in run.record.made:
        return None
    run_release = run.build_release()
    training = run_release.results[TRAIN.name]
    model = run_release.get_model_fingerprint(training)
    latest = job.lease.hold_latest()
    stored_verdict = read_verdicts(job.store).get(model)
    if stored_verdict and not _is_outdated(stored_verdict, model, latest):
        verdict = stored_verdict
    else:
        verdict = _evaluate_unscored_model(run_release, latest, config.gate)
    if force and not verdict.promoted:
        log_warning(f"train: accepted by --force, although {verdict.summary}.")
        verdict = verdict.model_copy(update={"promoted": True})
    if verdict is stored_verdict:
        return None
    write_verdict(job.store, model, verdict)
    upload_verdict(job.store, config.mlflow, training, verdict)
    return verdict


def _is_outdated(verdict: Verdict, model: str, latest: Release) -> bool:
    """Return whether `model` would replace a champion on a promotion that was forced, or made without a champion."""
    champion = latest.results.get(TRAIN.name)
    is_replacement = champion is not None and latest.get_model_fingerprint(champion) != model
    return is_replacement and verdict.promoted and (bool(verdict.reasons) or verdict.champion is None)


def _evaluate_unscored_model(run_release: Release, latest: Release, settings: Gate) -> Verdict:
    """A first model needs only finite scores, and one of another recipe or split only those and the floors."""
    if "model" not in latest.tables:
        return _compare_models(run_release, None, settings.model_copy(update={"min_usr": 0, "min_fcr": 0}))
    for stage, setting in _METHOD_SETTINGS:
        results = (release.results[stage] for release in (run_release, latest) if stage in release.results)
        if len({result.manifest.settings.get(setting) for result in results}) > 1:
            return _compare_models(run_release, None, settings)
    return _compare_models(run_release, latest.tables["model"], settings)


def _compare_models(run_release: Release, champion_table: StoredTable | None, settings: Gate) -> Verdict:
    if not find_spec("torch"):
        raise UserError("The gate needs torch to score the new model: pip install '.[train]' in whyrec's directory.")
    from whyrec.model.saved import Model
    from whyrec.stages.evaluate.model_metrics import score_on

    held_out = (
        run_release.get_table("examples")
        .scan()
        .filter(split="test")
        .bottom_k(settings.max_rows, by="example_id")
        .collect()
    )
    max_words = run_release.results[TRAIN.name].manifest.settings["words"]
    candidate = score_on(Model.load(run_release.get_table("model").directory), held_out, max_words)
    champion = score_on(Model.load(champion_table.directory), held_out, max_words) if champion_table else None
    return compare_scores(candidate, champion, settings)
