"""The checks and the gate on every path to a release. The stages are fakes, except in the tests that use Spark."""

import shutil

import polars as pl
import pytest

import whyrec
from tests import fakes
from tests.conftest import find_traces
from tests.ingest.reading import run_first_pass
from whyrec.cli import app
from whyrec.store.releases import Store
from whyrec.store.runs import Run
from whyrec.store.verdicts import read_verdicts
from whyrec.synthetic import write_corpus
from whyrec.util.errors import UserError

REVIEWS = pl.DataFrame(
    {
        "user": [f"customer-{index % 100}" for index in range(400)],
        "item": [f"kettle-{index // 50}" for index in range(400)],
        "rating": [1 + index % 5 for index in range(400)],
        "date": [f"2024-03-{1 + index % 28:02}" for index in range(400)],
        "title": [f"Order {index}" for index in range(400)],
        "text": [f"It boils {index} cups quickly, and " + "the handle stays cool, " * 8 for index in range(400)],
    }
)


def ingest_with_summaries(context, settings, files, erased, ingest=fakes.ingest, **arguments):
    context.sources += run_first_pass(files, settings, erased=erased).summarize()
    return ingest(context, settings, files, erased, **arguments)


class Pipeline:
    """Runs commands on one store, with the input in one directory."""

    def __init__(self, directory, capsys):
        self.input_directory = directory / "input"
        self.input_directory.mkdir()
        self.output_directory = directory / "out"
        self.store = Store(self.output_directory)
        self._capsys = capsys

    def write_input(self, files):
        """`files` is one frame, or a frame for each file name."""
        for path in self.input_directory.iterdir():
            path.unlink()
        for name, rows in (files if isinstance(files, dict) else {"reviews": files}).items():
            rows.write_csv(self.input_directory / f"{name}.csv")

    def call_command(self, *arguments):
        self._capsys.readouterr()
        app(list(map(str, arguments)), standalone_mode=False)
        return "".join(self._capsys.readouterr())

    def run_stages(self, files, *options, last="justify"):
        """Write `files` as the input, unless it is None, and run the stages up to `last`."""
        if files is not None:
            self.write_input(files)
        return self.call_command("run", self.input_directory, "--out", self.output_directory, "--to", last, *options)

    def publish_run(self, *options):
        return self.call_command("publish", self.output_directory, *options)

    def count_rows(self, table="reviews"):
        return self.store.read_latest_release().get_table(table).size.rows

    def get_model_seed(self):
        return fakes.read_model_seed(self.store.read_latest_release().get_table("model").directory)


@pytest.fixture
def empty_pipeline(tmp_path, monkeypatch, capsys):
    fakes.install_fake_stages(monkeypatch)
    monkeypatch.setattr(fakes, "ingest", ingest_with_summaries)
    return Pipeline(tmp_path, capsys)


@pytest.fixture
def published(empty_pipeline):
    empty_pipeline.run_stages(REVIEWS)
    return empty_pipeline


def split_into_files(rows, prefix="part", file_count=20):
    return {f"{prefix}-{index:02}": part for index, part in enumerate(rows.iter_slices(len(rows) // file_count))}


def drop_file(files, name):
    return {other: rows for other, rows in files.items() if other != name}


RENAMED = REVIEWS.rename({"user": "c1", "rating": "c2"})


@pytest.mark.parametrize(
    ("files", "expected_message"),
    [
        pytest.param(REVIEWS.head(24), "`reviews` fell from 400 rows to 24", id="cut to 6%"),
        pytest.param(REVIEWS.head(280), "fell from 400 rows to 280", id="cut to 70%"),
        pytest.param(REVIEWS.filter(date="2024-03-28"), "fell from 400 rows to 14", id="one day"),
        pytest.param(
            REVIEWS.with_columns(text=pl.lit("")), "`reviews` fell from [0-9,]+ bytes|no text column", id="only titles"
        ),
        pytest.param(RENAMED, "no user column, which was 'user' before.*no rating column", id="renamed columns"),
        pytest.param(REVIEWS.drop("date"), "no time column, which was 'date'", id="dropped column"),
        pytest.param(
            REVIEWS.with_columns(user=pl.when(pl.int_range(400) < 100).then("user")),
            "`reviews.user_id` fell from 400 values to 100",
            id="emptied column",
        ),
        pytest.param(
            {"old": REVIEWS, "new": RENAMED.head(20).with_columns(item=pl.lit("toaster"))},
            "new.csv has no user column",
            id="renamed in one file",
        ),
        pytest.param(
            pl.concat([REVIEWS, REVIEWS.with_columns(user=pl.lit(None), text=pl.lit(None), title=pl.lit(None))]),
            "50% of the rows were rejected, against 0% before",
            id="new rejects",
        ),
    ],
)
def test_an_incomplete_export_is_refused_with_its_figures(published, files, expected_message):
    with pytest.raises(UserError, match=f"Not published: .*({expected_message}).*--force"):
        published.run_stages(files)
    assert published.store.list_release_numbers() == [1]


@pytest.mark.parametrize(
    ("files", "options"),
    [
        pytest.param(REVIEWS.head(380), (), id="some deleted"),
        pytest.param(REVIEWS.with_columns(user_id="new-" + pl.col("user")).drop("user"), (), id="new ids"),
        pytest.param({"export": REVIEWS, "copy": REVIEWS}, (), id="overlapping exports"),
        pytest.param(REVIEWS, ("--set", "ingest.where=rating = 5"), id="another condition"),
        pytest.param(REVIEWS, ("--set", 'ingest.columns.user=""'), id="a role turned off"),
        pytest.param(REVIEWS, ("--set", 'exclude.words=["handle"]'), id="a pull of every quote"),
        pytest.param(
            REVIEWS, ("--set", f"exclude.users={[f'customer-{index}' for index in range(60)]}"), id="a large erasure"
        ),
    ],
)
def test_an_ordinary_or_deliberate_change_is_published(published, files, options):
    published.run_stages(files, *options)
    assert published.store.list_release_numbers() == [1, 2]


def test_a_change_of_settings_does_not_hide_a_cut_export(published):
    with pytest.raises(UserError, match="the input fell from 400 rows to 24"):
        published.run_stages(REVIEWS.head(24), "--set", "ingest.where=rating > 1")


def test_later_stages_follow_a_deliberate_change_and_a_rollback_is_not_checked(published):
    published.run_stages(None, "--set", "ingest.where=rating = 5", last="group")
    published.call_command("run", "--out", published.output_directory, "--from", "aspects", "--to", "justify")
    assert published.count_rows("quotes") == 160  # a title and a text for each of 80 reviews
    published.run_stages(None)
    published.call_command("rollback", published.output_directory)
    assert published.count_rows() == 80


def test_a_derived_table_is_checked_unless_its_settings_have_changed(published, monkeypatch):
    def quote_nothing(context, settings, **_):
        return fakes.write_stage_tables(context, "justify")

    monkeypatch.setattr(fakes, "build_item_pages", quote_nothing)
    with pytest.raises(UserError, match="`quotes` fell from 800 rows to 0"):
        published.run_stages(REVIEWS.head(399))
    published.run_stages(None, "--set", "justify.approved_only=true")
    assert published.count_rows("quotes") == 0


def test_small_losses_add_up_until_a_forced_release_accepts_them(published):
    for row_count in (375, 350):
        published.run_stages(REVIEWS.head(row_count))
    published.call_command("gc", published.output_directory, "--keep", 1, "--yes")
    with pytest.raises(UserError, match="fell from 350 rows to 325, and from 400 in an earlier release"):
        published.run_stages(REVIEWS.head(325))
    published.publish_run("--force")
    published.run_stages(REVIEWS.head(300))
    assert published.count_rows() == 300


def test_one_missing_file_of_many_is_refused_but_merged_or_renamed_files_are_not(empty_pipeline):
    files = split_into_files(REVIEWS)
    new_file = {"part-20": REVIEWS.head(30).with_columns(item=pl.lit("toaster"))}
    empty_pipeline.run_stages(files, last="ingest")
    for incomplete, expected_message in [
        (drop_file(files, "part-07") | new_file, "20 reviews are gone with 1 of the 20 input files.*part-07.csv"),
        (files | new_file | {"part-07": files["part-07"].head(2)}, "18 reviews are gone"),
        (drop_file(split_into_files(REVIEWS, "new"), "new-07"), "400 rows in 20 files to 380 rows in 19"),
    ]:
        with pytest.raises(UserError, match=expected_message):
            empty_pipeline.run_stages(incomplete, last="ingest")
    empty_pipeline.run_stages(drop_file(files, "part-07") | {"renamed": files["part-07"]}, last="ingest")
    empty_pipeline.run_stages(split_into_files(REVIEWS, file_count=10), last="ingest")
    moving_window = drop_file(split_into_files(REVIEWS, file_count=10), "part-00")
    empty_pipeline.run_stages(moving_window, "--set", "publish.allow_missing_files=true", last="ingest")
    assert empty_pipeline.count_rows() == 360


@pytest.mark.parametrize("path", ["run", "whyrec.run", "publish", "run, then publish"])
def test_every_path_refuses_and_force_publishes_without_computing_again(published, monkeypatch, path):
    published.write_input(REVIEWS.head(24))

    def publish(force):
        options = ["--force"] if force else []
        if path == "whyrec.run":
            whyrec.run(published.input_directory, published.output_directory, last="justify", force=force)
        elif path == "run" or (path == "run, then publish" and not force):
            published.run_stages(None, *options)
        else:
            published.publish_run(*options)

    if path == "publish":
        published.run_stages(None, "--no-publish")
    with pytest.raises(UserError, match=r"fell from 400 rows to 24.*--force"):
        publish(force=False)
    published.call_command("gc", published.output_directory, "--grace-hours", 0, "--yes")
    monkeypatch.setattr("whyrec.pipeline.computing.resolve_name", pytest.fail)
    publish(force=True)
    assert published.count_rows() == 24
    assert not any(run.is_waiting for run in Run.list_all(published.store))


def test_an_erasure_is_published_although_its_run_is_refused(published):
    with pytest.raises(UserError, match="fell from 396 rows to 23"):
        published.run_stages(REVIEWS.head(24), "--set", 'exclude.users=["customer-11"]')
    assert published.count_rows() == 396
    assert not find_traces(published.output_directory / "current", "customer-11")


def test_a_first_release_is_published_whatever_its_rejects_and_its_models_variety(empty_pipeline):
    empty_pipeline.run_stages(pl.concat([REVIEWS.head(20)] * 4), "--set", "train.seed=2", last="recommend")
    assert (empty_pipeline.count_rows(), empty_pipeline.get_model_seed()) == (20, 2)


def test_a_model_that_fails_the_gate_is_published_only_by_force(empty_pipeline):
    """The fake gate rejects an even seed."""
    pipeline = empty_pipeline
    pipeline.run_stages(REVIEWS.head(20), last="recommend")
    with pytest.raises(UserError, match=r"gate has rejected the model, as USR is 0\.000.*--force"):
        pipeline.run_stages(None, "--set", "train.seed=2", last="recommend")
    assert pipeline.store.list_release_numbers() == [1]
    assert "train: unchanged" in pipeline.run_stages(None, "--set", "train.seed=2", "--force", last="recommend")
    assert pipeline.get_model_seed() == 2
    assert set(pipeline.store.read_latest_release().get_table("recommendations").read()["predicted_rating"]) == {2}

    pipeline.run_stages(REVIEWS.head(30), "--set", "train.seed=4", "--no-publish", last="recommend")
    assert "--force" in pipeline.publish_run()
    assert (pipeline.count_rows(), pipeline.get_model_seed()) == (30, 2)  # the new reviews, with the last good model
    pipeline.publish_run("--force")
    assert pipeline.get_model_seed() == 4
    assert sorted(len(verdict.reasons) for verdict in read_verdicts(pipeline.store).values()) == [0, 1, 1]

    pipeline.call_command("rollback", pipeline.output_directory)
    with pytest.raises(UserError, match="gate has rejected"):  # the earlier --force does not last
        pipeline.run_stages(None, "--set", "train.seed=4", last="recommend")


def test_a_lost_catalogue_or_events_file_is_refused_after_an_erasure_too(spark, tmp_path, capsys, unreported):
    pipeline = Pipeline(tmp_path, capsys)
    catalogue = pl.DataFrame({"item": [f"kettle-{index}" for index in range(40)], "category": "Kitchen"})
    catalogue.write_csv(catalogue_file := tmp_path / "items.csv")
    REVIEWS.select("user", "item").write_csv(events_file := tmp_path / "events.csv")
    pipeline.run_stages(REVIEWS, "--items", catalogue_file, "--events", events_file, last="ingest")
    with pytest.raises(UserError) as refusal:
        pipeline.run_stages(None, "--set", 'exclude.users=["customer-11"]', last="ingest")
    assert "the 40 rows of catalogue are missing (--items)" in str(refusal.value)
    assert "the 400 rows of events are missing (--events)" in str(refusal.value)
    assert "`items.category` fell from 40 values to 0" in str(refusal.value)


@pytest.mark.slow
def test_an_item_that_is_marked_unavailable_leaves_the_recommendations_whichever_stages_run(demo, tmp_path):
    output_directory = shutil.copytree(demo.out, tmp_path / "out", symlinks=True)
    before = whyrec.open(output_directory)
    item_id = before.recommend("a stranger")[0]["item_id"]
    assert item_id in before.table("recommendations").collect()["item_id"]
    reviews_file, catalogue_file = write_corpus(tmp_path / "input")
    catalogue = pl.read_csv(catalogue_file)
    catalogue.with_columns(available=pl.first() != item_id).write_csv(catalogue_file)
    release = whyrec.run(reviews_file, output_directory, items=catalogue_file, last="justify")
    for table in ("recommendations", "popular_items"):
        item_ids = release.table(table).collect()["item_id"]
        assert len(item_ids) > 0
        assert item_id not in item_ids
    assert item_id not in [row["item_id"] for row in whyrec.open(output_directory).recommend("a stranger")]
