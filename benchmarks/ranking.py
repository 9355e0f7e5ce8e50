"""python -m benchmarks.ranking items | reasons [DIR]: compare the rankers with baselines, or measure personalisation.

With DIR, the runs are stored in that directory and reused.
"""

import shutil
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

import whyrec
from benchmarks.data import GAMES, HOTELS, INSTRUMENTS
from benchmarks.measure import time_call
from whyrec.engine.adapter import Context
from whyrec.engine.selection import EngineSelector
from whyrec.schema.types import IS_LIKED
from whyrec.stages.evaluate.stage import compute_item_ranking_metrics
from whyrec.stages.examples.splits import filter_k_core
from whyrec.stages.recommend.list_metrics import RANK_CUTOFF, compute_list_metrics
from whyrec.store.releases import Store

BOOTSTRAP_SAMPLE_COUNT = 2000


def build_games_core(directory):
    """Return the path of the 5-core of the games corpus, which is written to `directory` on first use."""
    path = directory / "core.parquet"
    if not path.exists():
        filter_k_core(pl.read_parquet(GAMES).rename({"user": "user_id", "item": "item_id"}), 5).write_parquet(
            path, mkdir=True
        )
    return path


def predict_ease(matrix, penalty):
    inverse = np.linalg.inv((matrix.T @ matrix).toarray() + penalty * np.eye(matrix.shape[1]))
    return matrix @ (np.eye(len(inverse)) - inverse / inverse.diagonal())


def predict_als(matrix, factors, penalty, confidence):
    from implicit.cpu.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(factors, penalty, confidence, random_state=0, num_threads=1)
    model.fit(sparse.csr_matrix(matrix), show_progress=False)
    return model.user_factors @ model.item_factors.T


BASELINES = {"EASE": (predict_ease, [[10, 30, 100, 300, 1000]]), "ALS": (predict_als, [[16, 64], [3, 30], [1, 5]])}


def evaluate_baselines(reviews):
    """Print each baseline's test metrics. Its settings and its input (likes or all reviews) are tuned on validation."""
    indexed = reviews.drop_nulls("user_id").with_columns(pl.col("user_id", "item_id").rank("dense") - 1)
    shape = indexed["user_id"].max() + 1, indexed["item_id"].max() + 1
    train = indexed.filter(split="train")
    inputs = {
        name: sparse.csr_array((np.ones(len(rows)), (rows["user_id"], rows["item_id"])), shape)
        for name, rows in {"likes": train.filter(IS_LIKED), "all reviews": train}.items()
    }

    def compute_metrics(scores, split):
        truth = indexed.filter(IS_LIKED, split=split).join(train, on="user_id", how="semi")
        users = truth["user_id"].unique().to_numpy()
        unseen_scores = np.where(inputs["all reviews"][users].toarray(), -np.inf, scores[users])
        best = np.argsort(-unseen_scores)[:, :RANK_CUTOFF]
        ranked = {
            "user_id": users.repeat(RANK_CUTOFF),
            "item_id": best.ravel(),
            "rank": np.tile(np.arange(RANK_CUTOFF) + 1, len(users)),
        }
        means = compute_list_metrics(
            pl.DataFrame(ranked).cast({"item_id": pl.UInt32}), truth, "user_id", "item_id"
        ).mean()
        return means["NDCG"].item(), means["recall"].item(), np.bincount(best.ravel()).max() / len(users)

    for name, (fit, grid) in BASELINES.items():
        results = {}
        for source, *settings in product(inputs, *grid):
            scores = fit(inputs[source], *settings)
            results[source, *settings] = compute_metrics(scores, "validation")[0], compute_metrics(scores, "test")
        best = max(results, key=lambda key: results[key][0])
        print(f"  {name} {best}:", "NDCG {:.3%}, recall {:.2%}, top share {:.0%}".format(*results[best][1]), flush=True)


def benchmark_rankers(directory):
    for name, corpus in {"core": build_games_core(directory), "instruments": INSTRUMENTS}.items():
        release = whyrec.run(corpus, directory / name, last="justify")
        store = Store(directory / name)
        draft = store.create_uncommitted_result("benchmark", "ranking")
        context = Context(draft, EngineSelector().create_engine())
        with context.engine.activate():
            seconds, scores = time_call(compute_item_ranking_metrics, context, store.require_published_release().tables)
        draft.discard()
        print(f"{name}, in {seconds:.0f} s.", *context.notes)
        for system, values in scores.items():
            print(f"  {system}:", ", ".join(f"{metric} {value:.3f}" for metric, value in values.items()))
        evaluate_baselines(release.table("reviews").collect())


def describe_recommendations(release):
    rows = release.table("recommendations")
    row_count = pl.len().alias("count")
    for column in ("aspect", "topic"):
        mentioned = release.table("mentions").remove(topic="overall")
        for basis, source in {"mentions": mentioned, "explanations": rows.drop_nulls(column)}.items():
            top_five = source.group_by(column).agg(row_count).top_k(5, by="count").collect()[column]
            share = rows.select(pl.col(column).is_in(top_five.implode()).mean()).collect().item()
            print(f"  about the five commonest {column}s of the {basis}: {share:.1%}")
    frequent_reviewers = release.table("reviews").group_by("user_id").agg(row_count).filter(pl.col("count") >= 3)
    first_rows = rows.filter(rank=1).join(frequent_reviewers, on="user_id").collect()
    shares = {
        "a personal first explanation": (first_rows["source"] == "personal").mean(),
        "a cause": first_rows["because_item_id"].count() / len(first_rows),
        "their own words": first_rows["because_sentence_id"].count() / len(first_rows),
    }
    print(
        f"  of {len(first_rows):,} users with three reviews:",
        ", ".join(f"{label} {share:.1%}" for label, share in shares.items()),
    )
    top_item_count = rows.group_by("item_id").agg(row_count).collect()["count"].max()
    user_count = rows.filter(rank=1).select(row_count).collect().item()
    top_item_share = top_item_count / user_count
    print(f"  users who are shown the most recommended item: {top_item_share:.1%}")


def measure_held_out_gain(release, pairs, mentioned_topics):
    """Compare how often the held-out review mentions the topic of a personal quote, and of the general quote."""
    selected = release.explain_pairs(pairs.select(user_id="profile_user_id", item_id="item_id"))
    general = release.explain_pairs(pairs.select("item_id", user_id=pl.lit(None, pl.String)))
    is_personal = selected["source"] == "personal"
    hits = np.array(
        [
            [key in mentioned_topics for key in zip(pairs["review_id"], rows["topic"], strict=True)]
            for rows in (selected, general)
        ]
    )
    hits = hits[:, is_personal.to_numpy()]
    resamples = np.random.default_rng(0).integers(hits.shape[1], size=(BOOTSTRAP_SAMPLE_COUNT, hits.shape[1]))
    low, high = np.quantile(np.divide(*hits[:, resamples].sum(axis=2)), [0.025, 0.975])
    personal_rate, general_rate = hits.mean(axis=1)
    ratio = f"{personal_rate / general_rate:.2f}x ({low:.2f} to {high:.2f})"
    return f"{personal_rate:.1%} against {general_rate:.1%} of {hits.shape[1]:,}, {ratio}"


def benchmark_personalisation(directory):
    for name, corpus in {"core": build_games_core(directory), "hotels": HOTELS}.items():
        output_directory = directory / name
        whyrec.run(corpus, output_directory, last="justify")
        print(name)
        release = whyrec.run(None, output_directory, first="recommend")
        describe_recommendations(release)
        reviews = release.table("reviews").collect()
        mentioned_topics = set(
            release.table("mentions").filter(split="test").select("review_id", "topic").collect().rows()
        )
        with tempfile.TemporaryDirectory() as scratch:
            # Run in a copy of the output directory, so that the topics keep their names.
            copy_directory = Path(scratch, "out")
            shutil.copytree(output_directory, copy_directory, symlinks=True)
            training_reviews = reviews.remove(split="test").select(
                "user_id", "item_id", "rating", "text", "reviewed_at"
            )
            path = Path(scratch, "known.parquet")
            training_reviews.write_parquet(path)
            training_release = whyrec.run(path, copy_directory, last="justify", force=True)
            pairs = reviews.filter(split="test").drop_nulls("user_id").sort("review_id")
            print(
                "  the held-out review mentions the topic:",
                measure_held_out_gain(
                    training_release, pairs.with_columns(profile_user_id="user_id"), mentioned_topics
                ),
            )
            shuffled = pairs.with_columns(profile_user_id=pl.col("user_id").shuffle(0))
            print(
                "  the same, with another user's profile:",
                measure_held_out_gain(training_release, shuffled, mentioned_topics),
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        {"items": benchmark_rankers, "reasons": benchmark_personalisation}[sys.argv[1]](
            Path(*sys.argv[2:] or [temporary_directory])
        )
