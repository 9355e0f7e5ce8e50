"""The commands that only read a release. None starts a JVM."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Argument, Option

from whyrec.cli.options import StoreDirectory
from whyrec.util.errors import UserError

if TYPE_CHECKING:
    from whyrec.store.releases import Release


class _Comparison(NamedTuple):
    title: str
    run_name: str | None  # None if both releases are published
    before: "Release"
    after: "Release"


def show(
    output_directory: StoreDirectory,
    item: Annotated[str | None, Argument(metavar="ITEM", help="The item's id.")] = None,
    user: Annotated[
        str | None, Option(help="Explain ITEM to this user. Without ITEM, list their recommendations.")
    ] = None,
) -> None:
    """Show an item's highlights, justification and complaints, or a user's recommendations."""
    from whyrec.cli.display import print_item, print_recommendations
    from whyrec.serving.tables import read_recommendations
    from whyrec.store.releases import Store

    if item is None and user is None:
        raise UserError("Specify ITEM, --user or both.")
    store = Store(output_directory)
    release = store.require_published_release()
    if item is not None:
        print_item(release, item)
    if user is None:
        return
    rows = read_recommendations(release.tables, user) if item is None else None
    if rows is None:
        import polars as pl

        from whyrec.serving.reader import ReleaseReader

        reader = ReleaseReader.from_release(store, release, pl.Series([user.strip()]))
        rows = reader.recommend(user) if item is None else [reader.explain(user, item)]
    print_recommendations(release, user, rows)


def diff(
    output_directory: StoreDirectory,
    name: Annotated[str | None, Option("--run", metavar="NAME", help="Compare only this waiting run.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the published text that changed since the previous release, and what each waiting run would change."""
    import polars as pl

    from whyrec.cli.display import print_changes
    from whyrec.report.changes import diff_published_text
    from whyrec.store.exclusions import read_exclusions
    from whyrec.store.releases import Store
    from whyrec.store.runs import Run

    store = Store(output_directory).require_existing()
    latest = store.read_latest_release()
    exclude = read_exclusions(store).quotes
    waiting_runs = [run for run in Run.list_all(store) if run.is_waiting and name in (None, run.name)]
    if name and not waiting_runs:
        raise UserError(f"No run named {name!r} is waiting. `whyrec status` lists the runs.")
    comparisons = []
    if not name and (previous := store.read_preceding_release(latest)):
        title = f"Release {latest.number}, since release {previous.number}"
        comparisons.append(_Comparison(title, None, previous, latest))
    for run in waiting_runs:
        title = f"Waiting for `{run.format_command('publish')}`"
        comparisons.append(_Comparison(title, run.name, latest, latest.merge_results(run.open_results().values())))
    diffs = [
        (comparison, diff_published_text(comparison.before, comparison.after, exclude)) for comparison in comparisons
    ]
    if as_json:
        frames = [changes.with_columns(run=pl.lit(comparison.run_name, pl.String)) for comparison, changes in diffs]
        print(json.dumps([row for frame in frames for row in frame.to_dicts()], indent=1))
        return
    for comparison, changes in diffs:
        print_changes(comparison.title, changes)
    if not diffs:
        print("There is no earlier release to compare with, and no run is waiting.")


def report(
    output_directory: StoreDirectory,
    more_items: Annotated[list[str] | None, Argument(metavar="[ID...]", hidden=True)] = None,
    items: Annotated[list[str] | None, Option("--item", metavar="ID...", help="Write a report on these items.")] = None,
    browser: Annotated[bool, Option("--open/--no-open", help="Open the report in a browser.")] = True,
) -> None:
    """Open the latest release's HTML report."""
    import webbrowser

    from whyrec.io.filesystem import is_local
    from whyrec.report import write_report
    from whyrec.store.releases import Store

    store = Store(output_directory)
    item_ids = [*(items or ()), *(more_items or ())]
    report_path = write_report(store, store.require_published_release(), item_ids)
    print(report_path)
    if browser and is_local(report_path) and sys.stdout.isatty():
        webbrowser.open(report_path.as_uri())
