"""Random sequences of commands, kills and concurrent writers.

The six rules of docs/operations.md must hold after every step.
"""

import itertools
import os
import re
import shutil
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
import pytest
import typer
from filelock import FileLock, Timeout
from hypothesis import HealthCheck, Phase, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

import whyrec
from tests import fakes
from tests.conftest import find_traces
from whyrec.cli import app
from whyrec.store.releases import Store
from whyrec.util.errors import UserError

USERS = ["ann", "bob", "cyd", "dee", "eve"]  # the last is never erased or pulled
SOURCE_TABLES = {"reviews", "sentences"}  # a pulled quote stays in these
DATED_TABLES = ("reviews", "sentences", "quotes", "examples", "recommendations")
EXPECTED_ERROR_PATTERN = (
    "older|is waiting|no earlier release|stale result|no result|trained no model|other input|no table"
)
EXPECTED_ERROR_PATTERN += "|--force|incomplete"
COMMANDS = typer.main.get_command(app)

RUN_NAME_OPTIONS = [(), (), ("--run", "night"), ("--run", "week")]
STAGE_RANGES = [
    "ingest recommend",
    "ingest group",
    "ingest justify",
    "aspects justify",
    "examples evaluate",
    "recommend recommend",
]


NOTE = "{user}note is what this guest wrote about the long and rainy week that they spent at the hotel."


def format_user_id(user, generation):
    return f"v{generation}-{user}-id" if generation else f"{user}-id"


def dump_tables(tables):
    return {name: "".join(part.write_ndjson() for part in parts) for name, parts in tables.items()}


class Killed(BaseException):
    pass


class ReleaseStateMachine(RuleBasedStateMachine):
    def __init__(self, scheme, rules):
        super().__init__()
        self.directory = Path(tempfile.mkdtemp())
        self.out = f"{scheme}{self.directory}/out"
        self.rules = rules
        self.days = itertools.count(1)
        self.seeds = itertools.count(1)
        self.erased_users = set()
        self.pulled_users = set()
        self.rejected_seeds = set()
        self.readers = []
        self.release_number = 0
        self.published_days = {}
        self.id_generation = 0  # how often the exports' user ids have been re-keyed
        self.edit_count = 0
        self.erased_notes = set()
        self.pulled_notes = set()
        self.has_pending_exclusion = False
        self.is_forced = False
        self.review_count = 0
        self.running_commands = []  # a stack, because a fault runs a command inside another

    def teardown(self):
        shutil.rmtree(self.directory)

    def assert_rule(self, number, condition):
        assert condition or number not in self.rules, f"rule {number}"

    def call_command(self, *arguments, fault=None):
        """Run a command and return whether it succeeded. It may be killed, or fail with a documented error."""
        note(f"{' '.join(map(str, arguments))} {fault or ''}")
        self.running_commands.append(arguments[0])
        try:
            with self.inject_fault(*fault or (None, None)):
                COMMANDS(list(map(str, arguments)), standalone_mode=False)
            return True
        except Killed:
            return False
        except UserError as error:
            self.assert_rule(6, re.search(EXPECTED_ERROR_PATTERN, str(error)))
            return False
        except (OSError, TypeError, pl.exceptions.PolarsError):
            if 6 in self.rules:
                raise
        finally:
            self.check_new_releases(is_rollback="rollback" in self.running_commands)
            self.running_commands.pop()

    @contextmanager
    def inject_fault(self, kind, write_index):
        """Before write number `write_index`, kill the process, run gc, or publish and run gc, according to `kind`."""
        write_counter = itertools.count()

        def intercept(write):
            def write_with_fault(*arguments, **options):
                number = next(write_counter)
                if kind == "kill" and number >= write_index:  # a killed process does not clean up either
                    raise Killed
                if number == write_index and self.is_unlocked():
                    if kind == "concurrent_publish":
                        self.run_stages("justify justify", "--set", f"justify.words={next(self.days)}")
                    self.call_command("gc", self.out, "--keep", 1, "--yes")
                return write(*arguments, **options)

            return write_with_fault

        with pytest.MonkeyPatch.context() as patch:
            for name in ("replace", "symlink", "unlink", "rmdir") if kind else ():
                patch.setattr(os, name, intercept(getattr(os, name)))
            yield

    def is_unlocked(self):
        with suppress(Timeout), FileLock(self.directory / "out" / "whyrec-store" / "publish.lock", timeout=0):
            return True

    def write_export(self, is_collapsed):
        """Write the next day's export: per user, a review of the day's item and a persistent note on item 0."""
        day = next(self.days)
        rows = [("eve-id", item, "eveword is quote-eve") for item in (day, "00", "000")]
        for user in USERS:
            user_id = f"{user}-id" if user == "eve" else format_user_id(user, self.id_generation)
            rows.append((user_id, 0, NOTE.format(user=user) + "\nEdit: no news." * self.edit_count))
            if user != "eve" and not self.id_generation:
                rows += [(user_id, day, f"{user}word is quote-{user}"), (user_id, 0, "")]
        lines = [f'{user_id},{item},"{text}",{user_id}@mail\n' for user_id, item, text in rows]
        path = self.directory / f"{day}.csv"
        path.write_text("user,item,text,email\n" + "".join(lines[:1] if is_collapsed else lines))
        return path

    def run_stages(self, stage_range, *arguments, fault=None, is_collapsed=False):
        stages = stage_range.split()
        inputs = []
        if stages[0] == "ingest":
            inputs = [self.write_export(is_collapsed)]
        options = ("--out", self.out, "--from", stages[0], "--to", stages[1], "--set", f"train.seed={next(self.seeds)}")
        return self.call_command("run", *inputs, *options, *arguments, fault=fault)

    @initialize(rng=st.randoms(use_true_random=True))
    def publish_first_release(self, rng):
        self.rng = rng
        assert self.run_stages("ingest recommend")

    @rule()
    def run_random_step(self):
        """Run a random command. With several rules, Hypothesis would omit some from each of the few sequences."""
        name = self.rng.choice(RUN_NAME_OPTIONS)
        stage_range = self.rng.choice(STAGE_RANGES)
        fault = (
            self.rng.choice([None, None, "kill", "gc", "concurrent_publish"]),
            self.rng.randrange(self.rng.choice([8, 70])),
        )
        steps = [
            lambda: self.run_stages(stage_range, fault=fault),
            lambda: self.run_stages(stage_range, "--no-publish", *name, fault=fault),
            lambda: self.call_command("publish", self.out, *name, fault=fault),
            lambda: self.call_command("rollback", self.out, fault=fault),
            lambda: self.call_command("gc", self.out, "--keep", self.rng.choice([1, 2]), "--yes", fault=fault),
            lambda: self.erase_or_pull(stage_range),
            lambda: self.train_and_gate(name),
            self.open_reader,
            lambda: self.run_changed_export(fault),
            lambda: self.run_collapsed_export(name),
        ]
        self.rng.choices(steps, weights=[2, 3, 3, 1, 1, 3, 1, 1, 2, 1])[0]()

    def run_changed_export(self, fault):
        """Run on an export in which every user has an edited note or a new id."""
        if self.rng.random() < 0.5:
            self.edit_count += 1
        else:
            self.id_generation += 1
        self.run_stages("ingest recommend", fault=fault)

    def run_collapsed_export(self, name):
        self.is_forced = self.rng.random() < 0.2
        options = ["--force"] if self.is_forced else self.rng.choice([(), ("--no-publish", *name)])
        self.run_stages("ingest group", *options, is_collapsed=True)
        self.is_forced = False

    def erase_or_pull(self, stage_range):
        """The store records an exclusion at the start of a command, so it holds even if the command is refused."""
        user = self.rng.choice(USERS[:-1])
        kind = self.rng.choice(["erase", "users", "passage", "sentence_id", "review_id"])
        options = self.rng.choice([(), ("--no-publish",)])
        notes = Store(self.out).read_latest_release().get_table("sentences").read().filter(text=NOTE.format(user=user))
        user_ids = [format_user_id(user, generation) for generation in range(self.id_generation + 1)]
        self.readers = [(reader, None) for reader, _ in self.readers]  # they may now move to another release
        self.has_pending_exclusion = True
        if kind in ("erase", "users"):
            self.erased_users.add(user)
            self.erased_notes.update([user] * len(notes))
        if kind == "erase":
            self.erase_user(user, user_ids)
        elif kind == "users":
            self.run_stages(stage_range, "--set", f"exclude.users={user_ids}", *options)
        elif kind == "passage":
            self.pulled_users.add(user)
            self.run_stages(stage_range, "--set", f'exclude.sentences=["quote-{user}"]', *options)
        elif len(notes):
            self.pulled_notes.add(user)
            self.run_stages(stage_range, "--set", f"exclude.{kind.removesuffix('_id')}s=[{notes[kind][0]}]", *options)

    def erase_user(self, user, user_ids):
        """A killed job's lease may block the erasure, in which case the command fails with an error."""
        options = [option for user_id in user_ids for option in ("--user", user_id)]
        if self.call_command("erase", self.out, *options, "--force"):
            self.assert_rule(1, not find_traces(self.directory / "out", f'"{user}-id', f"{user}word"))

    def train_and_gate(self, name):
        seed = next(self.seeds) * 2 + (self.rng.random() < 0.3)
        self.seeds = itertools.count(seed)
        trained = self.run_stages(self.rng.choice(["examples evaluate", "ingest recommend"]), "--no-publish", *name)
        if trained and self.call_command("gate", self.out, *name) and seed % 2 == 0:
            self.rejected_seeds.add(seed)

    def open_reader(self):
        if {"candidates", "recommendations"} <= Store(self.out).read_latest_release().tables.keys():
            reader = whyrec.open(self.out)
            self.readers.append((reader, None if self.has_pending_exclusion else reader.recommend("eve-id")))

    def check_new_releases(self, is_rollback):
        if (release := Store(self.out).read_latest_release()).number == self.release_number:
            return
        self.check_release(release)
        self.has_pending_exclusion = False
        review_count = release.tables["reviews"].size.rows
        assert review_count > 1 or self.review_count == 1 or self.is_forced or is_rollback, "a collapse was published"
        self.review_count = review_count
        item_ids = {name: release.tables[name].read()["item_id"] for name in DATED_TABLES if name in release.tables}
        days = {name: ids.cast(pl.Int64).max() for name, ids in item_ids.items()}
        for name in () if is_rollback else days.keys() & self.published_days.keys():
            # A recomputed table has the day of `reviews`, even after a rollback to older reviews.
            min_day = (
                self.published_days[name] if name == "reviews" else min(self.published_days[name], days["reviews"])
            )
            self.assert_rule(4, days[name] >= min_day)
        self.release_number = release.number
        self.published_days = days

    def check_release(self, release):
        tables = {name: [pl.read_parquet(str(part)) for part in table.parts] for name, table in release.tables.items()}
        texts = dump_tables(tables)
        stored_text = "".join(texts.values())
        served_text = "".join(texts[name] for name in texts.keys() - SOURCE_TABLES)
        self.assert_rule(1, not any(f'"{user}-id' in stored_text for user in self.erased_users))
        self.check_text(stored_text, served_text)
        columns = {"mix": "weight", "recommendations": "predicted_rating"}
        seeds = {seed for name, column in columns.items() if name in tables for seed in tables[name][0][column]}
        self.assert_rule(3, "model" in tables)  # the first model passes the gate
        self.assert_rule(
            3, not {*seeds, fakes.read_model_seed(release.tables["model"].directory)} & self.rejected_seeds
        )
        self.assert_rule(5, "@mail" not in stored_text)

    def check_text(self, stored_text, served_text):
        self.assert_rule(1, not any(f"{user}word" in stored_text for user in self.erased_users))
        self.assert_rule(1, not any(f"{user}note" in stored_text for user in self.erased_notes))
        self.assert_rule(2, not any(f"quote-{user}" in served_text for user in self.pulled_users))
        self.assert_rule(2, not any(NOTE.format(user=user) in served_text for user in self.pulled_notes))

    @invariant()
    def check_readers_keep_their_release_or_raise_reopen_error(self):
        for reader, expected_rows in self.readers:
            try:
                rows = reader.recommend("eve-id")
                self.assert_rule(6, expected_rows in (rows, None))
                self.check_text(repr(rows), repr(rows))
            except (UserError, TypeError) as error:
                self.assert_rule(6, "pen it again" in str(error))

    @invariant()
    def check_views_and_link_resolve_to_tables(self):
        root = self.directory / "out"
        if self.release_number:
            directories = re.findall(r"'(?:file://)?(/[^']*)/\*\.parquet'", (root / "views.sql").read_text())
            assert directories
            directories += [] if self.out.startswith("s3") else [root / "current" / "reviews"]
            self.assert_rule(6, all(any(Path(directory).glob("*.parquet")) for directory in directories))


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["", "s3://"], ids=["disk", "without links"])
def test_the_six_rules_hold_after_any_sequence_of_commands(scheme, monkeypatch):
    """WHYREC_SEQUENCES sets the sequence count. WHYREC_RULES selects rules by digit: 14 checks rules 1 and 4."""
    fakes.install_fake_stages(monkeypatch)
    fakes.install_fake_bucket(monkeypatch)
    monkeypatch.setattr("whyrec.serving.snapshots.POLL_SECONDS", 0)
    rules = set(map(int, os.environ.get("WHYREC_RULES", "123456")))
    search_settings = settings(
        max_examples=int(os.environ.get("WHYREC_SEQUENCES", 6 if scheme else 12)),
        stateful_step_count=25,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(lambda: ReleaseStateMachine(scheme, rules), settings=search_settings)
