import random
import shutil
import sys

import polars as pl
import pytest
import torch
from safetensors.torch import load_file

from tests.conftest import ROOT, Tables, find_free_port, run_command
from whyrec.config.sections import Train
from whyrec.model import data as streaming
from whyrec.model.data import Dataset, ExampleFiles, Vocabularies, choose_ids, choose_words
from whyrec.model.recipes import Stepper
from whyrec.model.saved import Model
from whyrec.stages.evaluate import selector_metrics
from whyrec.stages.examples import numbering
from whyrec.util.errors import UserError

FEATURES = ["pool", "garden", "breakfast", "view"]
TINY_SETTINGS = ["train.width=32", "train.batch=32", "train.epochs=2", "train.precision=fp32"]


def create_examples(count=402):
    """Create examples in which each item has a distinct feature. 321 training rows leave a last batch of one."""
    rng = random.Random(0)
    rows = []
    for n in range(count):
        item = rng.randrange(4)
        split = "train" if n < 321 else "validation" if n < 362 else "test"
        opinion = "heldout" if n == count - 1 else rng.choice(["good", "great", "fine"])
        sentence = f"the {FEATURES[item]} is {'very ' * (n % 3)}{opinion}"
        rows.append((f"u{rng.randrange(30)}", f"i{item}", item + 1, FEATURES[item], opinion, sentence, split))
    return pl.DataFrame(rows, ["user", "item", "rating", "feature", "opinion", "sentence", "split"], orient="row")


def to_set_arguments(*settings):
    return [word for setting in settings for word in ("--set", setting)]


@pytest.fixture
def imported(whyrec, tmp_path):
    def import_rows(rows=None, name="out"):
        (create_examples() if rows is None else rows).write_parquet(tmp_path / "examples.parquet")
        whyrec("import", tmp_path / "examples.parquet", "--out", tmp_path / name)
        return tmp_path / name

    return import_rows


@pytest.fixture
def train(whyrec, untracked):
    return lambda out, *settings: whyrec(
        "run", "--out", out, "--from", "train", *to_set_arguments(*TINY_SETTINGS, *settings)
    )


def load_weights(out):
    return load_file(out / "current" / "model" / "weights.safetensors")


def read_test_metrics(out):
    return {(row[0], row[2]): row[3] for row in Tables(out, [])["metrics"].filter(split="test").rows()}


@pytest.mark.slow
def test_the_model_learns_each_items_feature_and_predicts_in_a_new_process(imported, train, tmp_path):
    out = imported()
    train(out, "train.epochs=25", "train.learning_rate=0.01")
    metrics = read_test_metrics(out)
    assert metrics["peter", "FMR"] == metrics["random_sentence", "FMR"] == 1
    assert metrics["peter", "RMSE"] <= metrics["bias", "RMSE"] < metrics["mean", "RMSE"]
    assert "heldout" not in Model.load(out / "current" / "model").words["word"]
    shutil.copytree(out / "current" / "model", tmp_path / "alone")
    shutil.rmtree(out)
    script = f"""
import sys, polars as pl
from whyrec.model.saved import Model
pairs = pl.DataFrame({{"user_id": ["stranger", None], "item_id": ["i1", "new"]}})
print(Model.load({str(tmp_path / "alone")!r}).predict(pairs).drop_nulls().drop_nans()["generated"].to_list())
assert not {{"pyspark", "mlflow"}} & set(sys.modules)
"""
    process = run_command(sys.executable, "-c", script)
    assert process.returncode == 0, process.stderr
    assert process.stdout.startswith("['the garden is") and process.stdout.count("'") == 4  # noqa: PT018


def test_with_too_many_ids_the_model_keeps_the_most_active_and_still_learns_them(imported, train, monkeypatch):
    rare = (
        create_examples()
        .head(40)
        .with_columns(item=pl.format("a{}", pl.int_range(40)), user=pl.format("a{}", pl.int_range(40)))
    )
    monkeypatch.setattr(numbering, "MAX_IDS", 35)
    out = imported(pl.concat([rare, create_examples()]))
    assert len(Tables(out, [])["user_ids"]) == 35
    train(out, "train.ids=4", "train.epochs=25", "train.learning_rate=0.01")
    model = Model.load(out / "current" / "model")
    active = create_examples().filter(split="train")["user"].value_counts()
    assert model.items.to_list() == ["i0", "i1", "i2", "i3"]
    assert sorted(active.filter(pl.col("user").is_in(list(model.users)))["count"]) == sorted(active["count"])[-4:]
    assert read_test_metrics(out)["peter", "FMR"] == 1


def test_items_without_a_training_example_are_evaluated_even_in_a_batch_of_their_own(imported, train, monkeypatch):
    monkeypatch.setattr(selector_metrics, "_ITEM_BATCH_SIZE", 1)
    rows = create_examples().with_columns(item=pl.when(split="test").then(pl.lit("new")).otherwise("item"))
    out = imported(rows)
    train(out)
    predictions = Tables(out, [])["predictions"].filter(pl.col("system").is_in(["quote", "random_sentence"]))
    assert predictions["generated"].to_list() == [""] * 80


def test_peter_plus_is_scored_with_the_oracle_and_with_a_predicted_feature(imported, train, whyrec):
    rows = create_examples().with_columns(item=pl.lit("i"))  # so the feature cannot be guessed
    out = imported(rows)
    train(out, "train.feature=true", "train.epochs=25", "train.learning_rate=0.01")
    assert read_test_metrics(out)["peter_oracle", "FMR"] > 0.9 > 0.6 > read_test_metrics(out)["peter", "FMR"]
    printed = whyrec("score", out / "current" / "predictions", "--json").out
    assert f'"BLEU-1": {read_test_metrics(out)["peter_oracle", "BLEU-1"]}' in printed


def test_an_epoch_has_each_training_row_once_in_a_new_order(imported, monkeypatch, tmp_path):
    current = imported() / "current"
    tokens = pl.read_parquet(current / "example_tokens").with_columns(rating=pl.int_range(pl.len()).cast(pl.Float32))
    tokens.write_parquet(tmp_path / "tokens.parquet", row_group_size=25)
    monkeypatch.setattr(streaming, "_SHUFFLE_BUFFER_GROUPS", 3)
    numbered = (list((current / name).iterdir()) for name in ("vocabulary", "user_ids", "item_ids"))
    files = ExampleFiles([tmp_path / "tokens.parquet"], *numbered)
    vocabularies = Vocabularies(
        choose_words(files, Train())["word"], choose_ids(files, "user", 99), choose_ids(files, "item", 99)
    )
    data = Dataset(files, vocabularies, 15)
    first, second = ([batch.rating.tolist() for batch in data.iter_epoch(32, (1, epoch))] for epoch in (0, 1))
    assert [len(batch) for batch in first] == [32] * 10 + [1]
    assert sorted(row for batch in first for row in batch) == tokens.filter(split="train")["rating"].to_list()
    assert first != second


@pytest.mark.parametrize("recipe", ["fast", "published"])
def test_an_interrupted_run_resumes_to_the_same_weights(imported, train, monkeypatch, recipe):
    uninterrupted = imported(name="uninterrupted")
    interrupted = imported(name="interrupted")
    settings = (f"train.recipe={recipe}",)
    train(uninterrupted, *settings)
    step = Stepper.step
    step_indices = []

    def interrupt_step(self, batch, step_index, plateaus):
        step_indices.append(step_index)
        if len(step_indices) == 15:
            raise KeyboardInterrupt
        return step(self, batch, step_index, plateaus)

    monkeypatch.setattr(Stepper, "step", interrupt_step)
    train(interrupted, *settings, "train.checkpoint_seconds=0")
    assert not (interrupted / "current" / "model").exists()
    train(interrupted, *settings)
    assert step_indices == [*range(15), *range(14, 22)]
    torch.testing.assert_close(load_weights(interrupted), load_weights(uninterrupted), atol=0, rtol=0)


@pytest.mark.slow
def test_two_ranks_under_torchrun_equal_one(imported, train):
    single_output = imported(name="one")
    distributed_output = imported(name="two")
    settings = ("train.dropout=0", "train.recipe=published", "train.learning_rate=0.5")
    train(single_output, *settings)
    launch = ("torchrun", "--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", find_free_port())
    process = run_command(
        *launch,
        ROOT / "jobs" / "train_peter.py",
        "--out",
        distributed_output,
        "--to",
        "train",
        *to_set_arguments(*TINY_SETTINGS, *settings),
        GLOO_SOCKET_IFNAME="lo",
    )
    assert process.returncode == 0, process.stderr
    torch.testing.assert_close(
        load_weights(distributed_output), load_weights(single_output), atol=1e-3, rtol=0
    )  # rounding has reached 1e-4


@pytest.mark.slow
def test_two_workers_on_spark_equal_one_and_too_many_are_refused(imported, train, jvm_spark):
    single_output = imported(name="one")
    distributed_output = imported(name="two")
    with pytest.raises(UserError, match=f"only {jvm_spark.sparkContext.defaultParallelism} slots"):
        train(distributed_output, "train.workers=999")
    train(single_output, "train.dropout=0")
    train(distributed_output, "train.dropout=0", "train.workers=2")
    # Not the weights: Adam turns the rounding noise in the keys' bias, whose true gradient is 0, into whole steps.
    assert read_test_metrics(distributed_output) == pytest.approx(read_test_metrics(single_output), rel=1e-3)


def test_collapsed_output_and_ratings_worse_than_the_baselines_are_flagged(imported, train):
    noise = pl.Series(random.Random(0).choices(range(1, 6), k=402))
    rows = create_examples().with_columns(sentence=pl.lit("the pool is good"), rating=noise)
    output = train(
        imported(rows), "train.recipe=published", "train.learning_rate=0.5", "train.epochs=5", "train.rating_weight=0"
    )
    assert "collapsed: 100% of its sentences are 'the pool is good'" in output.err
    assert "The mean baseline predicts ratings better" in output.err
    assert all(word in output.out for word in ("RMSE", "mean", "bias"))


@pytest.mark.parametrize(("rating", "error"), [(3, 0), (None, None)])
def test_equal_ratings_and_none_at_all_give_a_result(imported, train, rating, error):
    out = imported(create_examples().with_columns(rating=pl.lit(rating, pl.Int8)))
    train(out)
    assert read_test_metrics(out).get(("peter", "RMSE")) == error
    assert Tables(out, [])["metrics"]["value"].is_finite().all()


def test_an_empty_split_raises_an_error_that_names_it(imported, train):
    with pytest.raises(UserError, match="validation split"):
        train(imported(create_examples().filter(pl.col("split") != "validation")))


def test_a_run_on_too_few_reviews_publishes_what_it_can(whyrec, tmp_path):
    (tmp_path / "few.csv").write_text("item,text\na,The pool was lovely.\n")
    assert "train: left out" in whyrec("run", tmp_path / "few.csv", "--out", tmp_path / "out").err
    assert len(Tables(tmp_path / "out", [])["justifications"]) == 1
