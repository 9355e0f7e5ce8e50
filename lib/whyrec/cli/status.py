"""The command `status`, as text or as JSON."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from whyrec.cli.options import StoreDirectory
from whyrec.util.errors import strip_control_characters

if TYPE_CHECKING:
    from whyrec.store.exclusions import Exclusions
    from whyrec.store.releases import Release
    from whyrec.store.results import Result
    from whyrec.store.runs import Run

_MAX_PRINTED_ALERTS = 10


def status(
    output_directory: StoreDirectory,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with every alert.")] = False,
) -> None:
    """Show the latest release: its alerts, its tables, each stage's counters, and the stale stages."""
    from whyrec.cli.display import print_exclusions
    from whyrec.store.exclusions import read_exclusions
    from whyrec.store.releases import Store
    from whyrec.store.runs import Run

    store = Store(output_directory)
    exclusions = read_exclusions(store)
    waiting_runs = [run for run in Run.list_all(store) if run.is_waiting]
    has_only_waiting_runs = waiting_runs and not store.list_release_numbers()
    if as_json:
        release = store.read_latest_release() if has_only_waiting_runs else store.require_published_release()
        print(json.dumps(_build_status(release, exclusions, waiting_runs), indent=1, default=datetime.isoformat))
        return
    for run in waiting_runs:
        print(f"Waiting for `{run.format_command('publish')}`: {', '.join(run.record.made)}")
    print_exclusions(exclusions)
    if not has_only_waiting_runs:
        _print_release(store.require_published_release(), exclusions)


def _list_results(release: "Release") -> list["Result"]:
    from whyrec.pipeline.registry import STAGE_NAMES

    return [release.results[name] for name in STAGE_NAMES if name in release.results]


def _build_status(release: "Release", exclusions: "Exclusions", waiting_runs: Sequence["Run"]) -> dict[str, Any]:
    from whyrec.serving.alerts import count_coverage, read_alerts

    stages = {
        result.manifest.stage: {
            "is_stale": release.is_stale(result),
            "rows": {name: size.rows for name, size in result.manifest.tables.items()},
            "counts": result.manifest.counts,
            "notes": result.manifest.notes,
        }
        for result in _list_results(release)
    }
    return {
        "release": release.number or None,
        "published_at": release.published_at if release.number else None,
        "waiting_runs": [{"name": run.name, "stages": list(run.record.made)} for run in waiting_runs],
        "stages": stages,
        "alerts": read_alerts(release, exclusions),
        "alert_coverage": count_coverage(release),
    }


def _print_release(release: "Release", exclusions: "Exclusions") -> None:
    from whyrec.cli.display import print_results

    print(f"Release {release.number}, published {release.published_at:%Y-%m-%d %H:%M} UTC")
    results = _list_results(release)
    for result in results:
        for line in (*map(str, result.manifest.sources), *result.manifest.notes):
            print(strip_control_characters(line))
    _print_alerts(release, exclusions)
    print_results(results, stale=[result for result in results if release.is_stale(result)])


def _print_alerts(release: "Release", exclusions: "Exclusions") -> None:
    from whyrec.serving.alerts import TESTED, count_coverage, read_alerts

    alerts = read_alerts(release, exclusions)
    for alert in alerts[:_MAX_PRINTED_ALERTS]:
        print(f"Alert: {alert['message']}")
    if len(alerts) > _MAX_PRINTED_ALERTS:
        print(f"There are {len(alerts):,} alerts. Add --json to list them all.")
    for scope, counts in (count_coverage(release) or {}).items():
        parts = (
            f"{count:,} {reason if reason == TESTED else f'not tested: {reason}'}" for reason, count in counts.items()
        )
        print(f"Alerts for {scope}: {'; '.join(parts)}")
