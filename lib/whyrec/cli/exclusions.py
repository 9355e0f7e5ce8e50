"""The commands that erase a user, and that lift an erasure or a pull."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option, prompt

from whyrec.cli.options import ConfigFile, Overrides, StoreDirectory
from whyrec.util.errors import UserError, strip_control_characters

if TYPE_CHECKING:
    import polars as pl

    from whyrec.store.releases import Store


def erase(
    output_directory: StoreDirectory,
    user_ids: Annotated[list[str], Option("--user", metavar="ID", help="The user to erase. Repeatable.")],
    review_ids: Annotated[
        list[int] | None, Option("--review", metavar="ID", help="If --user is a shared name: erase this review.")
    ] = None,
    erases_all: Annotated[bool, Option("--all", help="If --user is a shared name: erase all its reviews.")] = False,
    force: Annotated[bool, Option("--force", help="Erase even if no stored table contains the id.")] = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Erase a user from the latest release, the waiting runs and MLflow, and delete the older releases."""
    from whyrec.config.loading import load_config, validate_config
    from whyrec.exclusions.shared_names import find_shared_name_reviews
    from whyrec.publish.erasure import erase_users, find_unknown_users
    from whyrec.store.releases import Store

    store = Store(output_directory).require_existing()
    settings = load_config(config, overrides or ())
    names = validate_config({"exclude": {"users": user_ids}}).exclude.users
    shared_names = find_shared_name_reviews(store, names)
    selected_reviews = dict[int, str]()
    for name, reviews in shared_names.items():
        selected_ids = list(reviews["review_id"]) if erases_all else _select_reviews(store, name, reviews, review_ids)
        selected_reviews |= dict.fromkeys(selected_ids, name)
    if unmatched_ids := set(review_ids or ()) - selected_reviews.keys():
        raise UserError(f"Nothing was erased: --review {min(unmatched_ids)} belongs to no shared name in --user.")
    unshared_ids = [name for name in names if name not in shared_names]
    if not force and (unknown_ids := find_unknown_users(store, unshared_ids)):
        raise UserError(
            f"Nothing was erased: no stored table holds the user {unknown_ids[0]!r}. Check the spelling. "
            "With --force, the id is excluded from later runs, and older releases and MLflow's models are deleted."
        )
    report = erase_users(store, settings, unshared_ids, selected_reviews)
    if report.release.number:
        print(f"Release {report.release.number}: {store.address}")
    print(f"Deleted {report.deleted_release_count:,} older releases.")
    print(f"whyrec cannot reach: {'; '.join(report.external_copies)}.")
    if report.failures:
        raise UserError(
            "\n".join(["The erasure is incomplete. Resolve these, and repeat the command:", *report.failures])
        )


def _select_reviews(store: "Store", name: str, reviews: "pl.DataFrame", review_ids: list[int] | None) -> list[int]:
    """Return the ids of the `reviews` to erase: those in `review_ids`, or else those entered at a prompt."""
    from whyrec.exclusions.shared_names import build_shared_name_error, describe_reviews

    ids_by_text = {str(review_id): review_id for review_id in reviews["review_id"]}
    if review_ids:
        answers = [str(review_id) for review_id in review_ids if str(review_id) in ids_by_text]
    elif sys.stdin.isatty():
        print(strip_control_characters(describe_reviews(name, reviews)))
        answers = prompt("Which are that person's? Give their ids").replace(",", " ").split()
    else:
        answers = []
    if not answers or not set(answers) <= ids_by_text.keys():
        raise build_shared_name_error(store, name, reviews)
    return [ids_by_text[answer] for answer in answers]


def lift(
    output_directory: StoreDirectory,
    users: Annotated[list[str] | None, Option("--user", metavar="ID", help="An erased user.")] = None,
    words: Annotated[list[str] | None, Option("--word", metavar="WORD", help="A pulled word.")] = None,
    sentences: Annotated[list[str] | None, Option("--sentence", metavar="TEXT", help="A pulled id or passage.")] = None,
    reviews: Annotated[list[int] | None, Option("--review", metavar="ID", help="A pulled review.")] = None,
    items: Annotated[list[str] | None, Option("--item", metavar="ID", help="A pulled item.")] = None,
) -> None:
    """Lift an erasure or a pull that is recorded in the store, so that later runs include the data again."""
    from whyrec.config.loading import validate_config
    from whyrec.exclusions.recording import lift_exclusions
    from whyrec.store.releases import Store

    options = {"users": users, "words": words, "sentences": sentences, "reviews": reviews, "items": items}
    entries = {kind: values for kind, values in options.items() if values}
    if not entries:
        raise UserError("Specify what to lift: --user, --word, --sentence, --review or --item.")
    lift_exclusions(Store(output_directory).require_existing(), validate_config({"exclude": entries}).exclude)
    print("Lifted. Remove it from your settings too, or the next run excludes it again. Then rerun from ingest.")
