"""The commands that run the pipeline or preview its input."""

from typing import Annotated, Literal

from typer import Argument, Option

from whyrec.cli.options import ConfigFile, Force, Inputs, OutputDirectory, Overrides, RunName


def run(
    out: OutputDirectory,
    inputs: Inputs = None,
    items: Annotated[str | None, Option(metavar="FILE", help="A catalogue of the items.")] = None,
    events: Annotated[
        list[str] | None, Option(metavar="FILE", help="Purchases, clicks or ratings; repeatable.")
    ] = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
    first: Annotated[str | None, Option("--from", metavar="STAGE", help="Start at this stage.")] = None,
    last: Annotated[str | None, Option("--to", metavar="STAGE", help="Stop after this stage.")] = None,
    publish: Annotated[bool, Option(help="With --no-publish, run `whyrec publish` later.")] = True,
    name: RunName = None,
    force: Force = False,
    without_input: Annotated[str | None, Option(hidden=True, help="The first stage if there is no INPUT.")] = None,
) -> None:
    """Run the stages on reviews. A stage whose input and settings are unchanged is reused."""
    from whyrec.cli.display import print_results
    from whyrec.config.loading import load_config
    from whyrec.pipeline.registry import select_stages
    from whyrec.runner import execution
    from whyrec.store.releases import Store

    first = first or (None if inputs else without_input)
    store = Store(out)
    settings = load_config(config, overrides or ())
    if not (inputs or last) and first in ("train", "evaluate") and "ingest" not in store.read_latest_release().results:
        last = "evaluate"  # imported examples have no reviews to recommend from
    results = execution.run_pipeline(
        execution.RunRequest(
            store,
            select_stages(first, last),
            inputs or (),
            [items] if items else [],
            settings,
            publish,
            may_end_early=last is None,
            events=events or (),
            name=name,
            force=force,
        )
    )
    print_results(results)
    publish_command = f"whyrec publish {out}" + (f" --run {name}" if name else "")
    print(f"Tables: {store.address}" if publish else f"Not published yet: run `{publish_command}`.")


def inspect(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Files, directories or globs, as for `run`.")],
    kind: Annotated[Literal["reviews", "events", "catalogue"], Option("--as", help="The kind of input.")] = "reviews",
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Show how a run would read these files, from their first rows. It needs no Java."""
    from whyrec.cli.display import print_inspection
    from whyrec.config.loading import load_config
    from whyrec.stages.ingest.inspection import inspect_input

    print_inspection(inspect_input(inputs, kind, load_config(config, overrides or ()).ingest))


def demo(
    inputs: Inputs = None,
    out: OutputDirectory = "out/demo",
    train: Annotated[bool, Option(help="Whether to train PETER, if the extra `train` is installed.")] = True,
    force: Force = False,
) -> None:
    """Run every stage on synthetic reviews, or on yours, and print a sample of the results."""
    from whyrec import synthetic
    from whyrec.cli.display import print_samples
    from whyrec.runner.execution import can_train
    from whyrec.store.releases import Store

    store = Store(out)
    catalogue = None
    if not inputs:
        print("These reviews are synthetic: generated from a seed, about hotels that do not exist.")
        store.prepare()
        reviews, catalogue = map(str, synthetic.write_corpus(store.root / "synthetic"))
        inputs = [reviews]
    if train and can_train():
        run(out, inputs, catalogue, force=force)
    else:
        print("PETER is skipped" + (", as the extra `train` is not installed." if train else "."))
        run(out, inputs, catalogue, last="justify", force=force)
        run(out, first="recommend", force=force)
    print(f"The report: whyrec report {out}")
    print_samples(store.require_published_release())
