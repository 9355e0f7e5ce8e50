"""python -m benchmarks.peter published | race | steps | games: PETER's quality and speed, beside a plain version."""

import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import polars as pl
import torch

from benchmarks import plain_peter
from benchmarks.data import DATA_DIRECTORY, GAMES
from benchmarks.measure import time_call
from whyrec.config.loading import load_config
from whyrec.model.data import Dataset, ExampleFiles, Vocabularies, choose_ids, choose_words
from whyrec.model.decoding import generate_words
from whyrec.model.network import Peter
from whyrec.model.ranks import Ranks
from whyrec.model.recipes import Stepper, make_plan
from whyrec.model.saved import Model
from whyrec.pipeline.registry import select_stages
from whyrec.runner.execution import RunRequest, import_examples, run_pipeline
from whyrec.stages.examples.files import read_examples
from whyrec.stages.examples.splits import filter_k_core
from whyrec.store.releases import Store

PAPER = load_config("paper").train
CPU = torch.device("cpu")
REPORTED_METRICS = ("perplexity", "FMR", "FCR", "DIV", "USR", "BLEU-1", "BLEU-4", "ROUGE-1-F", "RMSE", "MAE")
AUTHORS_BEST_PERPLEXITY = 197


def import_instruments(store):
    """Import the Instruments examples. Return a dataset with the published vocabulary, and the model's sizes."""
    tables = import_examples(
        store, read_examples(DATA_DIRECTORY / "peter" / "instruments.jsonl.gz", None, 1), load_config()
    ).tables
    files = ExampleFiles(*(tables[name].parts for name in ("example_tokens", "vocabulary", "user_ids", "item_ids")))
    words = choose_words(files, PAPER)["word"]
    users, items = (choose_ids(files, entity, PAPER.ids) for entity in ("user", "item"))
    return Dataset(files, Vocabularies(words, users, items), PAPER.words), (len(users) + 1, len(items) + 1, len(words))


def train_and_report(store, label, config, *settings, baselines=False):
    training, evaluation = run_pipeline(
        RunRequest(store, select_stages("train", "evaluate"), config=load_config(config, settings))
    )
    curve = training.tables["training_curve"].read()
    for (system,), rows in (
        evaluation.tables["metrics"].read().filter(split="test").partition_by("system", as_dict=True).items()
    ):
        scores = dict(rows.select("metric", "value").rows())
        reported = [
            name
            for name in scores
            if name in REPORTED_METRICS or "gain" in name or "NDCG@" in name or "recall@" in name
        ]
        if baselines or system.startswith(("peter", "quote")):
            print(f"{label}, {system}:", ", ".join(f"{name} {scores[name]:.3f}" for name in reported))
    print(f"{label}: {curve['epoch'][-1]:.0f} epochs in {curve['seconds'][-1]:.0f} s", flush=True)
    return training, evaluation


def benchmark_published(store):
    _, sizes = import_instruments(store)
    for seed in (1, 2, 3):
        training, _ = train_and_report(store, f"seed {seed}", "paper", f"train.seed={seed}")
    benchmark_generation(Model.load(training.tables["model"].directory).network, sizes)
    train_and_report(store, "PETER+", "paper", "train.feature=true")


def benchmark_generation(network, sizes):
    pairs = [torch.randint(1, count, (512,), generator=torch.Generator().manual_seed(0)) for count in sizes[:2]]
    plain = plain_peter.with_weights_of(network)
    cached_seconds, words = min(
        (time_call(generate_words, network, *pairs, pairs[0], False) for _ in range(3)), key=lambda run: run[0]
    )
    plain_seconds, plain_words = time_call(plain_peter.decode, plain, plain.output, *pairs, PAPER.words)
    agreement = (words == plain_words).all(1).float().mean()
    timings = f"{cached_seconds:.2f} s against {plain_seconds:.2f} s, {plain_seconds / cached_seconds:.1f}x"
    print(f"generation of 512: {timings}; {agreement:.1%} the same words")


def benchmark_convergence(store):
    data, sizes = import_instruments(store)
    reached = []
    for seed in (1, 2, 3):
        training, _ = train_and_report(
            store,
            f"defaults, seed {seed}",
            None,
            "train.vocabulary_from=all",
            f"train.seed={seed}",
            baselines=seed == 1,
        )
        curve = training.tables["training_curve"].read()
        reached.append(curve.filter(pl.col("validation_perplexity") <= AUTHORS_BEST_PERPLEXITY)["seconds"][0])
    print(
        f"defaults reach {AUTHORS_BEST_PERPLEXITY} after",
        ", ".join(f"{seconds:.1f}" for seconds in reached),
        "s",
        flush=True,
    )
    torch.manual_seed(1)
    for seconds, perplexity, is_best in plain_peter.train(plain_peter.PlainPeter(*sizes), data, seed=1):
        ratio = f"{seconds / statistics.mean(reached):.0f}x"
        print(f"plain: {perplexity:.1f} after {seconds:.0f} s, {ratio}", "(its best so far)" * is_best, flush=True)


def benchmark_steps(store):
    data, (users, items, vocabulary) = import_instruments(store)
    batches = list(data.iter_epoch(PAPER.batch, (0,)))[:16]

    def measure_median_step(step, users):
        randomized = [batch._replace(user=torch.randint(users, batch.user.shape)) for batch in batches]
        return statistics.median([time_call(step, batch)[0] for batch in randomized][3:])

    def measure_stepper(users, precision):
        plan = make_plan(PAPER.model_copy(update={"precision": precision}), CPU, 1, users, items, vocabulary)
        return measure_median_step(
            partial(Stepper(Peter(plan.network), plan, Ranks(CPU)).step, step=0, plateaus=0), users
        )

    model = plain_peter.PlainPeter(users, items, vocabulary)
    plain = measure_median_step(
        partial(plain_peter.run_step, model, torch.optim.SGD(model.parameters(), lr=1.0)), users
    )
    for precision in ("auto", "fp32"):
        seconds = measure_stepper(users, precision)
        print(f"a step, {precision}: {seconds * 1000:.0f} ms against {plain * 1000:.0f} ms, {plain / seconds:.2f}x")
    few = measure_stepper(10_000, "auto")
    many = measure_stepper(1_000_000, "auto")
    print(f"a million users: {many * 1000:.0f} ms against {few * 1000:.0f} ms with ten thousand, {many / few:.2f}x")


def benchmark_games(store):
    core = filter_k_core(pl.read_parquet(GAMES).rename({"user": "user_id", "item": "item_id"}), 5)
    path = Path(store.root.parent, "core.parquet")
    core.write_parquet(path)
    examples = run_pipeline(RunRequest(store, select_stages(None, "examples"), [str(path)]))[-1].tables["examples"]
    print(f"{len(core):,} reviews, {examples.size.rows:,} examples")
    variants = {
        "PETER": ("train.topics=false",),
        "PETER+": ("train.feature=true",),
        "no context loss": ("train.topics=false", "train.context_weight=0"),
        "no rating loss": ("train.topics=false", "train.rating_weight=0"),
        "left to right": ("train.topics=false", "train.mask=left_to_right"),
    }
    for label, settings in variants.items():
        train_and_report(store, label, None, "train.max_steps=1000", *settings, baselines=not settings)
    _, evaluation = train_and_report(store, "defaults", None)
    predictions = evaluation.tables["predictions"].read().filter(system="peter").select("item_id", "generated")
    print(*predictions.head(25).rows(), sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        {
            "published": benchmark_published,
            "race": benchmark_convergence,
            "steps": benchmark_steps,
            "games": benchmark_games,
        }[sys.argv[1]](Store(f"{directory}/out"))
