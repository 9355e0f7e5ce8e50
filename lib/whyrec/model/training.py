"""The one training loop: for a single process, for torchrun and for Spark's workers."""

import math
import os
import socket
import sys
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import polars as pl
import torch
from torch import Tensor

from whyrec.config.sections import Train
from whyrec.io.filesystem import scan_parquet
from whyrec.model.checkpoints import Checkpoint, Progress
from whyrec.model.data import Dataset, ExampleFiles, Vocabularies, choose_ids, choose_words, count_rows, iter_batches
from whyrec.model.decoding import encode_pairs
from whyrec.model.network import Batch, Peter
from whyrec.model.ranks import Ranks, autocast, join_process_group
from whyrec.model.rating_metrics import fit_biases
from whyrec.model.recipes import Plan, Stepper, make_plan, resolve_sizes
from whyrec.model.saved import Model
from whyrec.model.status import StatusWriter
from whyrec.schema.types import EOS, UNK
from whyrec.util.errors import InsufficientDataError, UserError

_MAX_PLATEAUS = 5  # early stopping: validations without a new best loss
VALIDATION_ROWS = 3000
_VALIDATION_BATCH = {"cpu": 24, "cuda": 512}  # on a CPU, larger logits would be mapped and zeroed for each batch
_MIN_VALIDATIONS = 12


def check_examples(files: ExampleFiles) -> None:
    """Raise `InsufficientDataError` if the train or the validation split is empty."""
    rows = count_rows(files)
    for split in ("train", "validation"):
        if not rows.get(split):
            raise InsufficientDataError(
                f"None of the {sum(rows.values()):,} examples is in the {split} split, so PETER cannot be trained. "
                "It needs more reviews."
            )


def train(
    files: ExampleFiles, settings: Train, checkpoint_path: Path, output_directory: Path, status_path: Path | None = None
) -> Progress | None:
    """Train, and save the best weights in `output_directory`. Only rank 0 writes and returns the progress."""
    _require_gpu(settings)
    words = choose_words(files, settings)
    with join_process_group() as ranks:
        users, items = (
            choose_ids(files, entity, resolve_sizes(settings, ranks.device)["ids"]) for entity in ("user", "item")
        )
        data = Dataset(files, Vocabularies(words["word"], users, items), settings.words, ranks)
        plan = make_plan(settings, ranks.device, data.rows["train"], len(users) + 1, len(items) + 1, len(words))
        network = _create_network(plan, data, words["train_count"]).to(ranks.device)
        stepper = Stepper(network, plan, ranks)
        checkpoint = Checkpoint(checkpoint_path, network, stepper.optimizers)
        checkpoint.restore()
        validation = data.to_batch(data.sample_rows("validation", VALIDATION_ROWS))
        validation = validation.mask_feature() if plan.network.optional_feature else validation
        status = StatusWriter(None if ranks.rank else status_path, ranks.device, plan.batch, checkpoint.progress.step)
        _run_training_loop(network, stepper, checkpoint, plan, ranks, data, validation, status)
    if ranks.rank:
        return None
    network.load_state_dict(checkpoint.best)
    _finalize_weights(network.eval(), validation.to(ranks.device))
    ratings = scan_parquet(files.tokens).filter(split="train").select(low=pl.min("rating"), high=pl.max("rating"))
    min_rating, max_rating = ratings.collect().row(0)
    words = words.select("word", feature="train_feature")
    Model(network, words, users, items, None if min_rating is None else (min_rating, max_rating)).save(output_directory)
    steps_cut = settings.epochs * plan.steps_per_epoch - plan.steps if checkpoint.progress.step == plan.steps else 0
    return checkpoint.progress.model_copy(update={"steps_cut": steps_cut})


def _require_gpu(settings: Train) -> None:
    if settings.gpus and not torch.cuda.is_available():
        raise UserError(
            f"train.gpus is 1, but torch finds no GPU on the worker {socket.gethostname()}, which was given "
            f"CUDA_VISIBLE_DEVICES={os.environ.get('CUDA_VISIBLE_DEVICES', '')}. "
            "Check its driver and its discovery script, or set train.gpus=0."
        )


def _create_network(plan: Plan, data: Dataset, word_counts: pl.Series) -> Peter:
    torch.manual_seed(plan.settings.seed)
    network = Peter(plan.network)
    if not plan.network.published:  # initialize from word frequencies and rating biases
        counts = word_counts.to_torch().float()
        counts[UNK] = (counts == 1).sum()  # words seen once estimate the frequency of unseen words
        counts[EOS] = data.rows["train"]
        biases = fit_biases(data.iter_ratings, plan.network.users, plan.network.items)
        with torch.no_grad():
            network.output_bias.copy_(((counts + 0.5) / counts.sum()).log())
            network.user_bias.copy_(torch.from_numpy(biases.user))
            network.item_bias.copy_(torch.from_numpy(biases.item + biases.mean))
    return network


def _iter_remaining_batches(data: Dataset, plan: Plan, first_step: int) -> Iterator[Batch]:
    """Yield the batches from `first_step` to the end of the plan."""
    first_epoch, skipped_steps = divmod(first_step, plan.steps_per_epoch)
    batches = (
        batch for epoch in count(first_epoch) for batch in data.iter_epoch(plan.batch, (plan.settings.seed, epoch))
    )
    return islice(batches, skipped_steps, skipped_steps + plan.steps - first_step)


def _run_training_loop(
    network: Peter,
    stepper: Stepper,
    checkpoint: Checkpoint,
    plan: Plan,
    ranks: Ranks,
    data: Dataset,
    validation: Batch,
    status: StatusWriter,
) -> None:
    progress = checkpoint.progress
    published = plan.network.published
    validation_interval = min(plan.steps_per_epoch, math.ceil(plan.steps / (1 if published else _MIN_VALIDATIONS)))
    start_time = last_save_time = time.monotonic()
    start_time -= (progress.curve[-1]["seconds"] or 0) if progress.curve else 0
    recent_losses: list[Tensor] = []
    for batch in _iter_remaining_batches(data, plan, progress.step):
        if progress.plateaus >= _MAX_PLATEAUS:
            break
        recent_losses.append(stepper.step(batch, progress.step, progress.plateaus))
        progress.step += 1
        if progress.step % validation_interval == 0 or progress.step == plan.steps:
            nll, _, mse = compute_mean_losses(network, validation, ranks, plan.settings.precision).tolist()
            if not math.isfinite(nll + mse):
                raise UserError(f"Training diverged by step {progress.step}. Lower train.learning_rate.")
            loss = nll + mse * (published and plan.settings.rating_weight > 0)
            point = {
                "step": progress.step,
                "epoch": progress.step / plan.steps_per_epoch,
                "seconds": time.monotonic() - start_time,
                "learning_rate": stepper.get_learning_rate(progress.step - 1, progress.plateaus),
                "train_perplexity": float(ranks.reduce_sum(torch.stack(recent_losses).mean(0))[0].exp()),
                "validation_perplexity": math.exp(nll),
                "validation_rmse": math.sqrt(mse),
            }
            progress.curve.append(dict(point))
            recent_losses.clear()
            if progress.best_loss is None or loss < progress.best_loss:
                progress.best_loss = loss
                checkpoint.best = {name: weight.to("cpu", copy=True) for name, weight in network.state_dict().items()}
            else:
                progress.plateaus += 1
            if not ranks.rank:
                print(f"train: epoch {point['epoch']:.1f}, validation perplexity {math.exp(nll):.1f}", file=sys.stderr)
        status.update(progress)
        if not ranks.rank and time.monotonic() - last_save_time >= plan.settings.checkpoint_seconds:
            checkpoint.save()
            last_save_time = time.monotonic()


@torch.no_grad()
def compute_mean_losses(network: Peter, rows: Batch, ranks: Ranks, precision: str) -> Tensor:
    """Return the mean explanation, context and rating losses over `rows`."""
    network.eval()
    with autocast(ranks.device, precision):
        batches = iter_batches(rows, _VALIDATION_BATCH[ranks.device.type] * ranks.count)
        sums = sum(network.compute_losses(ranks.get_shard(batch)).double() for batch in batches)
    return ranks.reduce_sum(torch.as_tensor(sums)).cpu() / rows.count_targets().clamp(min=1)


@torch.no_grad()
def _finalize_weights(network: Peter, validation: Batch) -> None:
    """Set the weights that training leaves open: the unknown ids' embeddings, or `rating_trust`."""
    if network.config.published:  # this recipe never trains the unknown user and item
        for table in (network.user_embedding.weight, network.item_embedding.weight):
            table[0] = table[1:].mean(0) if len(table) > 1 else table[0]
        return
    # An overfitted rating head increases the error. Scale it by its least-squares coefficient on the validation
    # residuals, less two standard errors.
    has_rating = validation.rating.isfinite()
    biases = (network.user_bias[validation.user] + network.item_bias[validation.item])[has_rating]
    ratings = encode_pairs(network, validation.user, validation.item).rating
    head_outputs = ratings[has_rating] - biases
    residuals = validation.rating[has_rating] - biases
    products = head_outputs * residuals
    squared_norm = head_outputs.square().sum().clamp(min=1e-9)
    lower_bound = products.sum() - 2 * products.square().sum().sqrt()
    network.rating_trust.copy_((lower_bound / squared_norm).clamp(0, 1))
