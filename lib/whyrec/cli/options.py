"""The arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

StoreDirectory = Annotated[str, Argument(metavar="DIR", help="The output directory (--out) of an earlier run.")]
Inputs = Annotated[
    list[str] | None, Argument(metavar="INPUT...", help="Files, directories or globs of Parquet, JSON, CSV or Excel.")
]
OutputDirectory = Annotated[str, Option(metavar="DIR", help="The output directory. The tables are at DIR/current.")]
ConfigFile = Annotated[str | None, Option("--config", metavar="FILE", help="A TOML file of settings, or `paper`.")]
Overrides = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting. Repeatable.")]
RunName = Annotated[
    str | None,
    Option("--run", metavar="NAME", help="Calls with the same name share their input files and unpublished results."),
]
Force = Annotated[bool, Option("--force", help="Publish even if a check or the model gate fails.")]
