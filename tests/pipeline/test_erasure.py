"""Exclusions that follow content, and `whyrec erase`. Ingest's kernels are real; the later stages are fakes."""

import hashlib
import re
import shutil
import stat

import mlflow
import polars as pl
import pytest

import whyrec as package
from tests import fakes
from tests.conftest import Tables, find_traces
from whyrec.cli import app
from whyrec.config.sections import Config
from whyrec.io.filesystem import write_text
from whyrec.pipeline.job import Job
from whyrec.serving import snapshots
from whyrec.store.digest_key import get_key_path
from whyrec.store.releases import Store
from whyrec.util.errors import UserError

LONG_TEXT = "The pool was zanzibarous and the towels were warm when we came back from the beach at sunset."
TWO_SENTENCES = "Our balcony faced the old harbour wall. The porter carried six bags upstairs."
DIARY = " ".join(f"On day {number} we walked along the harbour wall." for number in range(8))
OTHER_REVIEWS = [(f"other-{number}", "inn", f"Stay number {number} was fine.", None) for number in range(12)]
DAY, NEXT_DAY = "2024-03-14", "2024-03-15"


class Shop:
    def __init__(self, directory, capsys):
        self.directory = directory
        self.out = directory / "out"
        self.capsys = capsys
        self.export_count = 0

    def call(self, command, *arguments):
        app(
            [command, *(["--out"] if command == "run" else []), *map(str, (self.out, *arguments))],
            standalone_mode=False,
        )
        return "".join(self.capsys.readouterr())

    def run(self, reviews, *arguments, user_column="user_id"):
        self.export_count += 1
        path = self.directory / f"export-{self.export_count}.csv"
        schema = dict.fromkeys([user_column, "item_id", "text", "date"], pl.String)
        pl.DataFrame([*OTHER_REVIEWS, *reviews], schema, orient="row").write_csv(path)
        return self.call("run", path, "--force", *arguments)

    def exclude(self, kind, entry):
        return self.call("run", "--from", "recommend", "--set", f"exclude.{kind}=[{entry!r}]")

    def read(self, table):
        return Tables(self.out, [])[table]

    def list_reviews(self):
        """Return the name and text of each review that is not among `OTHER_REVIEWS`."""
        reviews = self.read("reviews").remove(pl.col("text").str.starts_with("Stay number"))
        return sorted(reviews.select(pl.coalesce("user_id", "shared_name"), "text").rows(), key=repr)

    def find_id(self, column, text):
        return self.read("sentences").filter(text=text)[column].item()


@pytest.fixture
def shop(tmp_path, monkeypatch, capsys):
    fakes.install_fake_stages(monkeypatch)
    return Shop(tmp_path, capsys)


@pytest.mark.parametrize(
    ("original", "exported_again"),
    [
        ((LONG_TEXT, None), ("cust-1234", LONG_TEXT, None)),
        ((LONG_TEXT, DAY), (None, LONG_TEXT, NEXT_DAY)),
        ((LONG_TEXT, None), ("cust-1234", f"<p>{LONG_TEXT.upper()}</p>", None)),
        ((LONG_TEXT, None), ("cust-1234", f"{LONG_TEXT} Edit: the refund never came.", None)),
        ((f"A title\n{LONG_TEXT}", None), ("cust-1234", LONG_TEXT, None)),
        ((LONG_TEXT, None), ("another name", f"Another title\n{LONG_TEXT}", None)),
        ((LONG_TEXT, None), ("another name", f"Originally posted on example.com: {LONG_TEXT}", None)),
        (("The lift was out of order.", DAY), ("cust-1234", "The lift was out of order.", NEXT_DAY)),
        (("Zanzibarous pool!", None), ("cust-1234", "Zanzibarous pool!\nResponse from the owner: Thank you.", None)),
        ((LONG_TEXT, None), ("cust-1234", f"Update: still happy. {LONG_TEXT}", None)),
        ((LONG_TEXT, None), ("cust-1234", f"Edited after a month - {LONG_TEXT}", None)),
        ((LONG_TEXT, None), ("cust-1234", LONG_TEXT.replace("warm", "hot"), None)),
        ((TWO_SENTENCES, None), ("cust-1234", TWO_SENTENCES.replace("Our", "My"), None)),
        ((TWO_SENTENCES, None), ("cust-1234", TWO_SENTENCES.replace("six", "six heavy"), None)),
        ((f"{LONG_TEXT} {TWO_SENTENCES}", None), ("cust-1234", TWO_SENTENCES, None)),
        ((DIARY, None), ("cust-1234", f"{'and so on ' * 60}. {DIARY}", None)),
        (("Great!", DAY), ("cust-1234", "Great!", DAY)),
    ],
)
def test_an_erased_review_stays_erased_under_another_id(shop, original, exported_again):
    shop.run([("1234", "inn", *original)], "--to", "ingest")
    shop.call("erase", "--user", "1234")
    shop.run([(exported_again[0], "inn", *exported_again[1:])], "--to", "ingest")
    assert shop.list_reviews() == []
    assert len(shop.read("reviews")) == len(OTHER_REVIEWS)
    assert shop.read("erasures")["rows"].to_list() == [1]


BOILERPLATE = "I received this product at a discount in exchange for my honest and unbiased opinion."


@pytest.mark.parametrize("is_written_later", [False, True])
@pytest.mark.parametrize(
    ("erased", "other"),
    [
        (("inn", "Great hotel!", None), ("inn", "Great hotel!", None)),
        (("inn", "Great hotel!", DAY), ("inn", "Great hotel!", NEXT_DAY)),
        (("inn", "The lift was out of order.", None), ("inn", "The lift was out of order. So we walked.", None)),
        (("inn", LONG_TEXT, None), ("lodge", LONG_TEXT, None)),
        (
            ("inn", f"{LONG_TEXT} We would stay here again.", None),
            ("inn", " ".join(["We would stay here again."] * 4), None),
        ),
        (("inn", f"Fine. {LONG_TEXT}", None), ("inn", f"{TWO_SENTENCES} {LONG_TEXT} Parking costs extra.", None)),
        (("inn", f"{BOILERPLATE} Lovely.", None), ("inn", f"{BOILERPLATE} Awful.", None)),
    ],
)
def test_an_erasure_keeps_other_peoples_similar_reviews(shop, erased, other, is_written_later):
    shop.run([("ann", *erased), *([] if is_written_later else [("bob", *other)])], "--to", "ingest")
    shop.call("erase", "--user", "ann")
    shop.run([("ann", *erased), ("bob", *other)], "--to", "ingest")
    assert shop.list_reviews() == [("bob", other[1])]


@pytest.mark.parametrize(
    ("erased_text", "other_text"),
    [
        ("The lift was out of order.", "The lift was out of order."),
        (BOILERPLATE, f"{BOILERPLATE} Awful."),
        (f"Lovely. {LONG_TEXT}", f"Awful. {LONG_TEXT}"),
    ],
)
@pytest.mark.parametrize("is_stored", [False, True])
def test_a_text_that_two_people_wrote_is_erased_by_id_only(shop, erased_text, other_text, is_stored):
    reviews = [("ann", "inn", erased_text, DAY), ("bob", "inn", other_text, DAY)]
    if is_stored:
        shop.run(reviews, "--to", "ingest")
    shop.run(reviews, "--to", "ingest", "--set", 'exclude.users=["ann"]')
    assert shop.list_reviews() == [("bob", other_text)]


@pytest.mark.parametrize("is_stored", [False, True])
def test_copies_and_older_versions_of_an_erased_review_do_not_replace_it(shop, is_stored):
    reviews = [
        ("ann-id", "inn", "An older, zanzibarous version.", DAY),
        ("ann-id", "inn", LONG_TEXT, NEXT_DAY),
        *((f"copier-{number}", "inn", LONG_TEXT, DAY) for number in range(4)),
    ]
    if is_stored:
        shop.run(reviews, "--to", "ingest")
        shop.call("erase", "--user", "ann-id")
    else:
        shop.run(reviews, "--to", "ingest", "--set", 'exclude.users=["ann-id"]')
    assert not find_traces(shop.out / "current", "zanzibarous")
    shop.run([(f"new-{user_id}", *review) for user_id, *review in reviews], "--to", "ingest")
    assert not find_traces(shop.out / "current", "zanzibarous")


def test_an_erased_review_stays_out_when_the_user_column_is_renamed_until_it_is_lifted(shop):
    reviews = [("1234", "inn", LONG_TEXT, None)]
    shop.run(reviews)
    shop.call("erase", "--user", "1234")
    shop.run(reviews, "--to", "ingest", user_column="col_7")
    assert shop.read("reviews")["user_id"].count() == 0
    assert shop.list_reviews() == []
    shop.call("lift", "--user", "1234")
    shop.run([("cust-1234", "inn", LONG_TEXT, None)], "--to", "ingest")
    assert shop.list_reviews() == [("cust-1234", LONG_TEXT)]


def test_digests_are_keyed_and_the_key_is_private_and_in_no_release(shop, tmp_path, capsys):
    other_shop = Shop(tmp_path / "other", capsys)
    other_shop.directory.mkdir()
    for each in (shop, other_shop):
        each.run([("u912345", "inn", LONG_TEXT, None)], "--set", 'exclude.users=["u912345"]')
    assert shop.read("erasures")["digest"].item() != other_shop.read("erasures")["digest"].item()
    assert not find_traces(shop.out, "u912345", hashlib.sha256(b"u912345").hexdigest()[:16])
    key_path = get_key_path(Store(shop.out))
    assert find_traces(shop.out, key_path.read_text()) == {"private"}
    assert stat.S_IMODE(key_path.stat().st_mode) & (stat.S_IRWXO | stat.S_IWGRP) == 0


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "is missing"), ("00" * 32, "is not the key"), ("?", "is damaged")]
)
def test_a_lost_key_stops_writers_but_not_readers_and_may_be_kept_elsewhere(shop, monkeypatch, content, cause):
    reviews = [("ann", "inn", LONG_TEXT, None)]
    shop.run(reviews, "--set", 'exclude.users=["ann"]')
    key_path = get_key_path(Store(shop.out))
    moved_path = key_path.rename(shop.directory / "moved.key")
    if content:
        key_path.write_text(content)
    with pytest.raises(UserError, match=f"{cause}.*WHYREC_KEY_FILE"):
        shop.run(reviews)
    assert package.open(shop.out).recommend("other-1")
    assert "Erased users: 1" in shop.call("status")
    monkeypatch.setenv("WHYREC_KEY_FILE", str(moved_path))
    shop.run(reviews)
    assert shop.list_reviews() == []


def test_the_documented_recovery_from_a_lost_key_works(shop):
    reviews = [("ann", "inn", LONG_TEXT, None)]
    shop.run(reviews, "--set", 'exclude.users=["ann"]')
    get_key_path(Store(shop.out)).unlink()
    shutil.rmtree(shop.out / "whyrec-store" / "exclusions")
    shop.run(reviews, "--set", 'exclude.users=["ann"]')
    assert shop.list_reviews() == []
    assert "Erased users: 1" in shop.call("status")


@pytest.mark.parametrize(("kind", "column"), [("sentences", "sentence_id"), ("reviews", "review_id")])
@pytest.mark.parametrize(
    ("author", "edited_text"),
    [
        ("bob", "The soup was cold. Edit: no refund yet."),
        ("bob", "Update - the soup was cold"),
        ("cust-bob", "The soup was cold!"),
        ("bob", "The soup was very cold."),
        ("bob", "The soup arrived cold."),
        ("bob", "Soup was cold."),
    ],
)
def test_a_pulled_quote_stays_pulled_after_an_edit_until_it_is_lifted(shop, kind, column, author, edited_text):
    other_reviews = [("cyd", "lodge", "The soup was cold?", None), ("dee", "inn", "I hear the soup was cold.", None)]
    shop.run([("bob", "inn", "The soup was cold.", None), *other_reviews])
    pulled_id = shop.find_id(column, "The soup was cold.")
    shop.exclude(kind, pulled_id)
    edited_reviews = [(author, "inn", edited_text, None), *other_reviews]
    assert "match nothing" not in shop.run(edited_reviews, "--set", f"exclude.{kind}=[{pulled_id}]")
    assert find_traces(shop.out / "current", edited_text) == {"reviews", "sentences"}
    assert {text for _, _, text, _ in other_reviews} <= set(shop.read("quotes")["text"])
    shop.call("lift", f"--{kind.removesuffix('s')}", pulled_id)
    shop.run(edited_reviews)
    assert edited_text in shop.read("quotes")["text"]


def test_a_pulled_sentence_keeps_other_authors_similar_sentences_and_its_authors_different_ones(shop):
    shop.run([("bob", "inn", "The carpet was filthy and worn.", None)])
    shop.exclude("sentences", shop.find_id("sentence_id", "The carpet was filthy and worn."))
    reviews = [
        ("bob", "inn", "The carpet was new and soft.", None),
        ("dee", "inn", "The carpet was clean and worn.", None),
    ]
    shop.run(reviews)
    assert {text for _, _, text, _ in reviews} <= set(shop.read("quotes")["text"])


def test_erase_leaves_nothing_in_the_store_and_a_waiting_run_keeps_its_work(shop):
    review = ("ann-id", "inn", LONG_TEXT, None)
    shop.run([review], "--set", 'exclude.sentences=["pool was Zanzibarous", "number 3 was"]')
    shop.run([review, ("bob", "inn", "First.", None)])
    shop.run([("cust-ann-id", *review[1:]), ("bob", "inn", "Second.", None)], "--no-publish", "--run", "night")
    output = shop.call("erase", "--user", "ann-id")
    assert not find_traces(shop.out, "ann-id", "anzibarous")
    assert "Deleted 2 older releases" in output
    assert "cannot reach: their rows in your input files and tables; what you exported" in output
    assert "'number 3 was'" in shop.call("status")
    shop.call("publish", "--run", "night")
    assert shop.list_reviews() == [("bob", "Second.")]
    assert "Deleted 0 older releases" in shop.call("erase", "--user", "ann-id")


@pytest.mark.parametrize(("kind", "entry"), [("sentences", "pool was zanzibarous"), ("words", "Zanzibarous")])
def test_a_pulled_text_that_an_erased_user_wrote_stays_in_force_as_a_digest(shop, kind, entry):
    setting = ("--set", f"exclude.{kind}=[{entry!r}]")
    shop.run([("ann", "inn", LONG_TEXT, None)], *setting)
    shop.call("erase", "--user", "ann")
    shop.run([], *setting)
    assert not find_traces(shop.out, "anzibarous")
    reviews = [("bob", "lodge", "Their pool was zanzibarous too.", None)]
    shop.run(reviews)
    assert find_traces(shop.out / "current", "was zanzibarous") == {"reviews", "sentences"}
    shop.call("lift", f"--{kind.removesuffix('s')}", entry)
    shop.run(reviews)
    assert "quotes" in find_traces(shop.out / "current", "was zanzibarous")


def test_erase_refuses_an_unknown_id_and_names_what_a_running_job_holds(shop):
    shop.run([("ann", "inn", LONG_TEXT, None)])
    shop.run([("ann", "inn", LONG_TEXT, DAY)])
    with pytest.raises(UserError, match="Nothing was erased: no stored table holds the user 'an'"):
        shop.call("erase", "--user", "an")
    assert Store(shop.out).list_release_numbers() == [1, 2]
    with Job.start(Store(shop.out), Config()) as job:
        job.lease.hold_latest()
        with pytest.raises(UserError, match=r"(?s)incomplete.*ingest-\S+ is held by a running job"):
            shop.call("erase", "--user", "ann")
    shop.call("erase", "--user", "ann")
    assert not find_traces(shop.out, "zanzibarous")


SARAHS = [("Sarah", "inn", "Nice!", DAY), ("Sarah", "inn", "Too loud.", DAY), ("Sarah", "lodge", "Nice!", DAY)]


def test_erasing_a_shared_name_lists_its_reviews_and_erases_only_the_chosen_one(shop):
    reviews = [*SARAHS, ("tom-1", "inn", "Nice!", DAY)]
    shop.run(reviews, user_column="user_name")
    review_id = shop.read("reviews").filter(shared_name="Sarah", item_id="inn", text="Nice!")["review_id"].item()
    expected_message = rf"(?s)3 reviews.*{review_id}  inn  {DAY}  Nice!.*Which.*--review ID"
    with pytest.raises(UserError, match=expected_message):
        shop.call("erase", "--user", "Sarah")
    with pytest.raises(UserError, match=expected_message):
        shop.exclude("users", "Sarah")
    assert "Erased" not in shop.call("status")

    shop.call("erase", "--user", "Sarah", "--review", review_id)
    expected = [("Sarah", "Nice!"), ("Sarah", "Too loud."), ("tom-1", "Nice!")]
    assert shop.list_reviews() == expected
    shop.run(reviews, user_column="user_name")
    assert shop.list_reviews() == expected
    shop.call("lift", "--user", "Sarah")
    shop.run(reviews, user_column="user_name")
    assert len(shop.list_reviews()) == 4


def test_erasing_a_shared_name_asks_at_a_terminal_and_all_keeps_later_namesakes(shop, monkeypatch):
    shop.run(SARAHS, user_column="user_name")
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("whyrec.cli.exclusions.prompt", lambda _: str(shop.find_id("review_id", "Too loud.")))
    assert "Too loud." in shop.call("erase", "--user", "Sarah")
    assert shop.list_reviews() == [("Sarah", "Nice!")] * 2
    shop.call("erase", "--user", "Sarah", "--all")
    shop.run([*SARAHS, ("Sarah", "inn", "Quiet.", NEXT_DAY)], user_column="user_name")
    assert shop.list_reviews() == [("Sarah", "Quiet.")]


def test_an_open_reader_reads_the_store_once_in_each_poll_interval(shop, monkeypatch):
    shop.run([])
    now = 0.0
    polls = []
    monkeypatch.setattr(snapshots, "monotonic", lambda: now)
    opened = package.open(shop.out)
    monkeypatch.setattr(snapshots, "list_exclusion_files", lambda _: polls.append(now) or [])
    for now in (0.5, 1.0, 2.0, 3.0, 4.5):  # noqa: B007
        opened.highlights("inn")
    assert polls == [2.0, 4.5]


def test_erase_clears_only_this_stores_runs_in_a_shared_mlflow_and_names_another_server(shop, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    client = mlflow.MlflowClient()
    experiment_id = client.create_experiment("whyrec", (tmp_path / "artifacts").as_uri())
    shop.run([("ann", "inn", LONG_TEXT, None)])
    own_result = Store(shop.out).read_latest_release().directory_names["train"]
    run_ids = {}
    for result in (own_result, "train-of-another-store"):
        run_ids[result] = client.create_run(experiment_id, tags={"result": result}).info.run_id
        for name in ("samples.json", "model/words.txt", "verdict.json"):
            client.log_text(run_ids[result], "text", name)
    client.delete_run(run_ids[own_result])
    for result in (own_result, "train-sent-elsewhere"):
        write_text(shop.out / "whyrec-store" / "sent" / f"{result}-0", "")
    monkeypatch.setattr("whyrec.tracking.uploads.can_track", lambda _: True)
    monkeypatch.setattr("whyrec.tracking.uploads.upload_results", lambda *_: None)
    with pytest.raises(UserError, match="The MLflow runs train-sent-elsewhere could not be cleared"):
        shop.call("erase", "--user", "ann")
    artifacts = [[file.path for file in client.list_artifacts(run_id)] for run_id in run_ids.values()]
    assert artifacts == [["verdict.json"], ["model", "samples.json", "verdict.json"]]


def test_a_shared_name_is_also_refused_in_a_first_run(shop):
    with pytest.raises(UserError, match=r"(?s)3 reviews.*Too loud.*Which") as error:
        shop.run(SARAHS, "--set", 'exclude.users=["Sarah"]', user_column="user_name")
    shop.call("erase", "--user", "Sarah", "--review", re.search(r"(\d+) .*Too loud", str(error.value))[1])
    shop.run(SARAHS, user_column="user_name")
    assert shop.list_reviews() == [("Sarah", "Nice!")] * 2


def test_a_name_of_one_person_is_erased_in_a_first_run_and_never_stored(shop):
    shop.run([("zoë", "inn", LONG_TEXT, DAY), ("zoë", "lodge", "Fine.", DAY)], "--set", 'exclude.users=["zoë"]')
    assert not find_traces(shop.out, "zoë", "zanzibarous")


def test_an_open_reader_outlives_an_erasure_between_two_polls(shop, monkeypatch):
    monkeypatch.setattr(snapshots, "POLL_SECONDS", float("inf"))
    shop.run([("ann", "inn", LONG_TEXT, None)])
    opened = package.open(shop.out)
    assert LONG_TEXT in [row["explanation"] for row in opened.recommend("other-1")]
    shop.call("erase", "--user", "ann")
    assert [row["explanation"] for row in opened.recommend("other-1")] == [text for _, _, text, _ in OTHER_REVIEWS]
