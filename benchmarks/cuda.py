"""python -m benchmarks.cuda check | time: training and generation on a GPU. It needs no Spark, MLflow or real data.

`check` compares CUDA's results with the CPU's. `time` runs an epoch of TripAdvisor's shape, beside the plain version.
"""

import statistics
import sys
import tempfile
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import torch

from benchmarks import plain_peter
from benchmarks.measure import time_call
from whyrec.config.loading import load_config
from whyrec.model import training
from whyrec.model.data import Dataset, ExampleFiles, Vocabularies, choose_ids, choose_words
from whyrec.model.decoding import generate_words
from whyrec.model.network import Peter
from whyrec.model.ranks import Ranks
from whyrec.model.ratings import RatingPredictor
from whyrec.model.recipes import Stepper, make_plan
from whyrec.model.saved import Model
from whyrec.schema.types import SPECIAL_TOKENS

CPU = torch.device("cpu")
CUDA = torch.device("cuda", 0)
PRESETS = {"paper": load_config("paper").train, "defaults": load_config().train}
TRIPADVISOR = {"examples": 320_000, "users": 9765, "items": 6280, "words": 20_000}
SMALL = {"examples": 4000, "users": 300, "items": 40, "words": 600}
HELD_OUT = 3000
PLAIN_STEPS = 500
GENERATED = 4096


def write_examples(directory, examples, users, items, words):
    """Write synthetic examples. Words follow Zipf's law; the item determines the first word and the rating."""
    rng = np.random.default_rng(0)
    rows = examples + HELD_OUT
    item = rng.integers(1, items + 1, rows)
    frequencies = 1 / np.arange(1, words + 1)
    tokens = len(SPECIAL_TOKENS) + rng.choice(words, (rows, 15), p=frequencies / frequencies.sum())
    tokens[:, 0] = len(SPECIAL_TOKENS) + item % words
    counts = np.bincount(tokens.ravel(), minlength=len(SPECIAL_TOKENS) + words) + 1
    numbered = {
        "example_id": np.arange(rows),
        "user": rng.integers(1, users + 1, rows),
        "item": item,
        "rating": (1 + item % 5).astype(np.float32),
        "feature": tokens[:, 0],
        "tokens": pl.Series(tokens).arr.to_list(),
        "split": np.where(np.arange(rows) < examples, "train", "validation"),
    }
    vocabulary = pl.DataFrame({"word": [*SPECIAL_TOKENS, *(f"w{number}" for number in range(words))], "count": counts})
    tables = [
        pl.DataFrame(numbered).with_columns(pl.col("tokens").list.head(8 + pl.col("example_id") % 8)),
        vocabulary.with_row_index("word_id").with_columns(train_count="count", train_feature=True),
        pl.select(number=pl.int_range(1, users + 1)).with_columns(user_id=pl.format("u{}", "number")),
        pl.select(number=pl.int_range(1, items + 1)).with_columns(item_id=pl.format("i{}", "number")),
    ]
    for number, table in enumerate(tables):
        table.write_parquet(directory / f"{number}.parquet", row_group_size=32_768)
    return ExampleFiles(*([directory / f"{number}.parquet"] for number in range(len(tables))))


def train_on(device, files, settings, directory):
    """Train on `device`, save the model in `directory`, and return the validation perplexities."""
    directory.mkdir(exist_ok=True)
    with patch("whyrec.model.ranks.find_device", return_value=device):
        progress = training.train(files, settings, directory / "checkpoint", directory)
    return np.array([point["validation_perplexity"] for point in progress.curve])


def assert_close(label, actual, expected, tolerance):
    difference = np.abs(np.asarray(actual) / np.asarray(expected) - 1).max()
    print(f"{label}: differs by {difference:.1e} at most", flush=True)
    if not difference <= tolerance:
        sys.exit(f"The difference exceeds {tolerance}: {actual} against {expected}")


def check_against_cpu(directory):
    files = write_examples(directory, **SMALL)
    for name, preset in PRESETS.items():
        rate = min(preset.learning_rate, 0.1)  # at 1.0, SGD amplifies rounding differences
        small = preset.model_copy(update={"width": 64, "batch": 128, "epochs": 4, "learning_rate": rate})
        exact = small.model_copy(update={"dropout": 0, "precision": "fp32"})
        on_cpu = train_on(CPU, files, exact, directory / f"{name}-cpu")
        assert_close(f"{name}: perplexity in fp32", train_on(CUDA, files, exact, directory / name), on_cpu, 1e-3)
        in_bf16 = train_on(CUDA, files, exact.model_copy(update={"precision": "bf16"}), directory / f"{name}-bf16")
        assert_close(f"{name}: perplexity in bf16", in_bf16, on_cpu, 2e-2)
        check_predictions(name, directory / name)
        check_resuming(name, files, small.model_copy(update={"checkpoint_seconds": 0}), directory)


def check_predictions(name, directory):
    pairs = pl.select(user_id=pl.format("u{}", pl.int_range(1000)), item_id=pl.format("i{}", pl.int_range(1000) % 45))
    cpu = Model.load(directory, "cpu")
    cuda = Model.load(directory, "cuda")
    expected = cpu.predict(pairs)
    predicted = cuda.predict(pairs)
    assert_close(f"{name}: ratings", predicted["predicted_rating"], expected["predicted_rating"], 1e-4)
    served = pl.Series(RatingPredictor(directory).predict_ratings(*pairs), nan_to_null=True).fill_null(
        expected["predicted_rating"]
    )
    assert_close(f"{name}: ratings in NumPy", served, expected["predicted_rating"], 1e-4)
    assert_close(f"{name}: equal sentences", (predicted["generated"] == expected["generated"]).mean(), 1, 0.01)


def check_resuming(name, files, settings, directory):
    step = Stepper.step

    def interrupt_step(stepper, batch, number, plateaus):
        if number == 45:
            raise InterruptedError
        return step(stepper, batch, number, plateaus)

    try:
        with patch.object(Stepper, "step", interrupt_step):
            train_on(CUDA, files, settings, directory / f"{name}-resumed")
    except InterruptedError:
        resumed, uninterrupted = (
            train_on(CUDA, files, settings, directory / f"{name}-{variant}") for variant in ("resumed", "uninterrupted")
        )
    assert_close(f"{name}: perplexity after resuming, with dropout", resumed, uninterrupted, 1e-3)


def call_and_synchronize(function, *arguments):
    result = function(*arguments)
    torch.cuda.synchronize()
    return result


def time_epochs(directory):
    files = write_examples(directory, **TRIPADVISOR)
    vocabularies = Vocabularies(
        choose_words(files, PRESETS["paper"])["word"],
        *(choose_ids(files, entity, 10**6) for entity in ("user", "item")),
    )
    data = Dataset(files, vocabularies, 15)
    sizes = (len(vocabularies.users) + 1, len(vocabularies.items) + 1, len(vocabularies.words))
    plans = {name: make_plan(preset, CUDA, data.rows["train"], *sizes) for name, preset in PRESETS.items()}
    plain_seconds = time_plain(data, plans["paper"], sizes)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}. The plain version: {plain_seconds:.1f} s")
    for name, plan in plans.items():
        stepper = Stepper(Peter(plan.network).to(CUDA), plan, Ranks(CUDA))
        first, *later = (
            time_call(call_and_synchronize, run_epoch, stepper, data, plan, epoch)[0] for epoch in range(4)
        )
        seconds = statistics.median(later)
        print(f"{name}: {seconds:.2f} s an epoch, {plain_seconds / seconds:.1f}x; the first {first:.1f} s", flush=True)
    time_generation(Peter(plans["paper"].network).to(CUDA).eval())


def run_epoch(stepper, data, plan, epoch):
    for step, batch in enumerate(data.iter_epoch(plan.batch, (1, epoch)), epoch * plan.steps_per_epoch):
        stepper.step(batch, step, 0)


def time_plain(data, plan, sizes):
    """Return the plain version's seconds per epoch, extrapolated from `PLAIN_STEPS` steps."""
    model = plain_peter.PlainPeter(*sizes).to(CUDA)
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    batches = data.iter_epoch(plan.batch, (1, 0))

    def run_steps(steps):
        for batch in islice(batches, steps):
            plain_peter.run_step(model, optimizer, batch.to(CUDA))

    call_and_synchronize(run_steps, 20)
    return time_call(call_and_synchronize, run_steps, PLAIN_STEPS)[0] * plan.steps_per_epoch / PLAIN_STEPS


def time_generation(network):
    pairs = [torch.randint(count, (GENERATED,), device=CUDA) for count in (network.config.users, network.config.items)]
    plain = plain_peter.with_weights_of(network)
    cached_seconds = min(
        time_call(call_and_synchronize, generate_words, network, *pairs, pairs[0], False)[0] for _ in range(3)
    )
    plain_seconds = min(
        time_call(call_and_synchronize, plain_peter.decode, plain, plain.output, *pairs, 15)[0] for _ in range(3)
    )
    timings = f"{cached_seconds * 1000:.0f} ms against {plain_seconds * 1000:.0f} ms"
    print(f"{GENERATED:,} sentences: {timings}, {plain_seconds / cached_seconds:.1f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"check": check_against_cpu, "time": time_epochs}[sys.argv[1]](Path(scratch))
