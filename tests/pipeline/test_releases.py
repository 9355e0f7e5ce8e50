"""Command sequences that must not undo an erasure, a quote exclusion or a model rejection. The stages are fakes."""

import json
import os
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import whyrec as package
from tests import fakes
from tests.conftest import Tables, find_traces
from whyrec.cli import app
from whyrec.io import filesystem
from whyrec.store import garbage, leases
from whyrec.store.releases import Store
from whyrec.store.results import UncommittedResult
from whyrec.store.runs import Run
from whyrec.util.errors import UserError

ERASE_ANN = ("--set", 'exclude.users=["ann-id"]')
PULL_BOB = ("--set", 'exclude.sentences=["quote-bob"]')


class Shop:
    """A store that starts with a published run of every stage on the input of day 1."""

    def __init__(self, directory, capsys):
        self.directory = directory
        self.out = directory / "out"
        self._capsys = capsys
        self.store = Store(self.out)
        self.tables = Tables(self.out, [])
        self.run_day(1)

    def __call__(self, command, *arguments):
        app(
            [command, *(["--out"] if command == "run" else []), *map(str, (self.out, *arguments))],
            standalone_mode=False,
        )
        return "".join(self._capsys.readouterr())

    def run_day(self, day, *arguments):
        path = self.directory / f"{day}.csv"
        if not path.exists():
            rows = (f"{user}-id,{day},{user}word is quote-{user}\n" for user in ("ann", "bob", "cyd"))
            path.write_text("user,item,text\n" + "".join(rows))
        return self("run", path, *arguments)

    def train_and_gate(self, seed, *arguments):
        """Train a model with `seed` and return the output of the gate, which rejects an even seed."""
        self("run", "--from", "examples", "--to", "evaluate", "--no-publish", "--set", f"train.seed={seed}", *arguments)
        return self("gate", *arguments)

    @property
    def day(self):
        (day,) = set(self.tables["reviews"]["item_id"]) | set(self.tables["recommendations"]["item_id"])
        return int(day)

    @property
    def model_seeds(self):
        """The seeds of the published model, and of the models that produced its scores and the recommendations."""
        used_seeds = (*self.tables["mix"]["weight"], *self.tables["recommendations"]["predicted_rating"])
        return {fakes.read_model_seed(self.out / "current" / "model"), *used_seeds}

    def find_tables_containing(self, *needles):
        return find_traces(self.out / "current", *needles)


@pytest.fixture
def shop(tmp_path, monkeypatch, capsys):
    fakes.install_fake_stages(monkeypatch)
    return Shop(tmp_path, capsys)


def test_a_run_that_waited_through_an_erasure_is_published_without_that_user(shop):
    shop.run_day(2, "--no-publish", "--run", "night")
    shop("run", "--from", "recommend", *ERASE_ANN)
    assert "ingest: made before a user was erased" in shop("publish", "--run", "night", "--check")
    assert (shop.day, shop.find_tables_containing("ann-id", "annword")) == (2, set())
    assert shop.find_tables_containing("bobword") >= {"reviews", "model", "recommendations"}


def test_an_erasure_is_stored_without_the_id_until_it_is_lifted(shop):
    shop.run_day(1, *ERASE_ANN)
    shop.run_day(2)
    shop("gc", "--keep", 1, "--grace-hours", 0, "--yes")
    assert not find_traces(shop.out, "ann-id", "annword")
    assert "Erased users: 1" in shop("status")
    with pytest.raises(UserError, match="'an-id' is not among the excluded users"):
        shop("lift", "--user", "ann-id", "--user", "an-id")
    shop("lift", "--user", "ann-id")
    shop.run_day(2)
    assert "reviews" in shop.find_tables_containing("ann-id")


def test_a_rollback_returns_to_the_older_reviews_and_applies_later_exclusions(shop):
    shop.run_day(2, *ERASE_ANN, *PULL_BOB)
    shop("rollback")
    assert (shop.day, shop.find_tables_containing("ann-id", "annword")) == (1, set())
    assert shop.find_tables_containing("quote-bob") == {"reviews", "sentences"}


@pytest.mark.parametrize("stages", [("--from", "annotate", "--to", "justify"), ("--from", "recommend")])
def test_a_pull_reaches_every_table_whichever_stages_run_and_lasts_until_it_is_lifted(shop, stages):
    shop("run", *stages, *PULL_BOB)
    assert shop.find_tables_containing("quote-bob") == {"reviews", "sentences"}
    assert (shop.model_seeds, "recommendations" in shop.find_tables_containing("quote-cyd")) == ({1}, True)
    shop.run_day(2)
    assert shop.find_tables_containing("quote-bob") == {"reviews", "sentences"}
    assert "Pulled sentences: 'quote-bob'" in shop("status")
    shop("lift", "--sentence", "quote-bob")
    shop.run_day(2)
    assert "recommendations" in shop.find_tables_containing("quote-bob")


def test_a_pull_after_a_partial_run_recomputes_the_stale_tables_that_it_needs(shop):
    shop.run_day(2, "--to", "group", *PULL_BOB)
    assert (shop.day, shop.find_tables_containing("quote-bob")) == (2, {"reviews", "sentences"})


@pytest.mark.parametrize("publish_options", [(), ("--no-publish",)])
def test_nothing_from_a_rejected_model_is_published(shop, publish_options):
    assert "Rejected" in shop.train_and_gate(2)
    output = shop("run", "--from", "recommend", *publish_options) + (shop("publish") if publish_options else "")
    assert (shop.model_seeds, "the gate has rejected" in output) == ({1}, True)
    assert "Waiting" not in shop("status")


def test_recommendations_computed_before_the_verdict_are_recomputed(shop):
    shop.run_day(2, "--no-publish", "--set", "train.seed=2")
    shop("gate")
    shop("publish")
    assert (shop.day, shop.model_seeds) == (2, {1})


def test_a_verdict_holds_when_the_model_is_trained_again_and_until_the_gate_changes_it(shop):
    shop.train_and_gate(2)
    shop("publish", "--discard")
    shop("gc", "--grace-hours", 0, "--yes")
    shop.run_day(1, "--set", "train.seed=2")
    assert shop.model_seeds == {1}
    assert "Promoted" in shop.train_and_gate(2, "--set", "gate.min_usr=0")
    shop("run", "--from", "recommend")
    assert shop.model_seeds == {2}


def test_a_published_model_that_is_rejected_later_is_replaced_by_the_previous_model(shop):
    shop.run_day(1, "--set", "train.seed=2", "--force")
    shop.train_and_gate(2)
    shop("publish")
    assert shop.model_seeds == {1}


def test_a_run_name_does_not_hide_another_input(shop):
    for day in (2, 3):
        shop.run_day(day, "--run", "nightly")
        assert shop.day == day
    shop.run_day(4, "--run", "nightly", "--no-publish")
    with pytest.raises(UserError, match=r"started on other input.*--run nightly --discard"):
        shop.run_day(5, "--run", "nightly", "--no-publish")


@pytest.mark.parametrize("stages", [(), ("--to", "group")], ids=["all", "some"])
def test_an_older_waiting_run_is_refused_and_can_still_be_published_with_allow_older(shop, stages):
    shop.run_day(2, "--no-publish", "--run", "late", *stages)
    shop.run_day(3)
    with pytest.raises(UserError, match=r"ingest.*with older.*--run late --discard.*--allow-older"):
        shop("publish", "--run", "late")
    assert shop.day == 3
    shop("publish", "--run", "late", "--allow-older")
    assert set(shop.tables["reviews"]["item_id"]) == {"2"}


def test_a_later_run_on_older_reviews_is_refused_but_a_model_may_overlap_an_incremental_run(shop):
    shop.run_day(2, "--no-publish", "--run", "night", "--to", "justify")
    shop("run", "--from", "justify", "--to", "justify", "--no-publish", "--run", "edit", "--set", "justify.words=9")
    shop.train_and_gate(3, "--run", "week")
    shop("publish", "--run", "night", *ERASE_ANN)
    with pytest.raises(UserError, match="justify would replace newer"):
        shop("publish", "--run", "edit")
    shop("publish", "--run", "week")
    shop("run", "--from", "recommend")
    assert (shop.day, shop.model_seeds, shop.find_tables_containing("ann-id")) == (2, {3}, set())


@pytest.mark.parametrize("grace", [24, 0])
def test_gc_keeps_a_result_that_is_committed_and_not_yet_recorded(shop, monkeypatch, grace):
    def commit_then_gc(draft, *arguments, commit=UncommittedResult.commit):
        result = commit(draft, *arguments)
        shop("gc", "--keep", 1, "--grace-hours", grace, "--yes")
        return result

    monkeypatch.setattr(UncommittedResult, "commit", commit_then_gc)
    shop.run_day(2)
    assert shop.day == 2


def test_gc_keeps_a_result_that_a_job_reuses_after_gc_has_listed_it(shop):
    shop.run_day(2)
    grace = timedelta(hours=24)
    garbage_paths = garbage.find_garbage(shop.store, 1, grace)
    assert shop.run_day(1).count("unchanged") == 3  # the later stages continue from the previous release
    garbage.delete_garbage(shop.store, garbage_paths, grace)
    assert (shop.day, shop.run_day(1).count("unchanged")) == (1, 11)


def test_a_long_job_renews_its_lease_and_a_failed_one_keeps_its_results_for_the_grace_period(shop, monkeypatch):
    def fail_after_renewal(*_, **__):
        (initial_lease,) = leases.read_leases(shop.store).values()
        while leases.read_leases(shop.store).popitem()[1].renewed_at == initial_lease.renewed_at:
            pass
        raise UserError("failed")

    with monkeypatch.context() as patch, pytest.raises(UserError, match="failed"):  # noqa: PT012
        patch.setattr(leases, "_HEARTBEAT_INTERVAL", timedelta(milliseconds=20))
        patch.setattr(fakes, "recommend", fail_after_renewal)
        shop.run_day(2)
    shop("gc", "--keep", 1, "--yes")
    assert shop.run_day(2).count("unchanged") == 10


def test_gc_first_finishes_a_publish_that_was_killed(shop, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Store, "expose_latest_release", lambda _: os.close(-1))
        with pytest.raises(OSError, match="Bad file"):
            shop.run_day(2)
    shop("gc", "--keep", 1, "--yes")
    assert shop.day == 2
    assert str(shop.store.read_latest_release().get_table("reviews").directory) in (shop.out / "views.sql").read_text()


def test_gc_discards_a_waiting_run_only_when_it_is_old_and_fully_superseded(shop):
    shop.run_day(2, "--no-publish", "--run", "failed night")
    shop.run_day(3)
    shop.run_day(4, "--no-publish", "--run", "newest")
    shop("gc", "--grace-hours", 0, "--yes")
    runs = Run.list_all(shop.store)
    for run in runs:
        run.record.saved_at = datetime.now(UTC) - timedelta(days=15)
        run.path.write_text(run.record.model_dump_json())
    shop("gc", "--yes")
    assert (len(runs), [run.name for run in Run.list_all(shop.store)]) == (2, ["newest"])


def test_an_open_release_serves_or_raises_a_reopen_error(shop):
    reader = package.open(shop.out)
    shop.run_day(2)
    assert reader.recommend("ann-id")[0]["item_id"] == "1"
    shop.run_day(3)
    shop("gc", "--yes")
    with pytest.raises(UserError, match="open it again"):
        reader.recommend("ann-id")


def test_reading_a_partially_deleted_table_raises_an_error(shop):
    ingest = shop.store.read_latest_release().results["ingest"]
    manifest = ingest.directory / "manifest.json"
    manifest_fields = json.loads(manifest.read_text())
    manifest_fields["tables"]["reviews"]["parts"] += 1
    filesystem.write_text(manifest, json.dumps(manifest_fields))
    assert isinstance(ingest.tables["reviews"].read(), pl.DataFrame)
    with pytest.raises(UserError, match="are gone"):
        shop.store.read_latest_release().get_table("reviews").read()
