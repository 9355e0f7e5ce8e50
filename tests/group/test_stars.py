"""The grouping, compared with the paper's sequential loop over datasketch's MinHash and MinHashLSH."""

import random
from collections import Counter

import numpy as np
import polars as pl
import pytest
from datasketch import MinHash, MinHashLSH
from hypothesis import given, settings
from hypothesis import strategies as st

from whyrec.config.loading import load_config
from whyrec.engine.adapter import Context
from whyrec.engine.selection import EngineSelector
from whyrec.stages.group import groups, stars
from whyrec.stages.group.minhash import choose_bands, compute_shingle_sets
from whyrec.stages.group.stage import assign_leaders
from whyrec.store.output import Output
from whyrec.store.results import UncommittedResult
from whyrec.util.arrays import compute_offsets, to_list_column
from whyrec.util.hashing import hash_column

PAPER = load_config("paper").group


def build_clauses(texts):
    words = [text.lower().split() for text in texts]
    hashes = hash_column(pl.Series([word for clause_words in words for word in clause_words]))
    shingles, offsets, nodes = compute_shingle_sets(
        hashes, compute_offsets(np.array([len(clause_words) for clause_words in words])), 2
    )
    return pl.DataFrame(
        {"text": texts, "node": nodes, "guard": np.zeros_like(nodes), "shingles": to_list_column(shingles, offsets)}
    )


def run_sequential_loop(clauses, threshold):
    """Return each clause's leader. The shingle hashes and the node order are whyrec's; the rest is datasketch's."""
    nodes = clauses["node"].to_list()
    node_counts = Counter(clauses["node"])
    index = MinHashLSH(threshold, 128)
    signatures = []
    for position, shingles in enumerate(clauses["shingles"]):
        signatures.append(MinHash(128, hashfunc=int))
        signatures[-1].update_batch(shingles.to_list())
        index.insert(position, signatures[-1])
    leaders = {}
    for position in sorted(range(len(nodes)), key=lambda row: (-node_counts[nodes[row]], nodes[row])):
        if position not in leaders:
            for member in index.query(signatures[position]):
                leaders.setdefault(member, nodes[position])
    return [leaders[position] for position in range(len(nodes))]


def build_links(clauses, threshold):
    return stars.filter_shared_buckets(
        stars.build_links(groups.collapse_to_nodes(clauses, PAPER), choose_bands(threshold, 128))
    )


def get_leaders(clauses, assigned):
    return clauses["node"].replace(assigned["node"], assigned["leader"]).to_list()


def assign_leaders_locally(clauses, threshold):
    links = build_links(clauses, threshold)
    candidate_leaders = links.join(
        stars.select_leaders(links).select("bucket", leader="node", priority=-pl.col("weight").cast(pl.Int64)),
        on="bucket",
    )
    return get_leaders(clauses, candidate_leaders.sort("priority", "leader").unique("node", keep="first"))


def make_chain(count, length):
    """Return `count` sentences of `length` words, each shifted by one word from the previous one."""
    return [" ".join(f"w{offset}" for offset in range(start, start + length)) for start in range(count)]


@st.composite
def generate_corpus(draw):
    rng = random.Random(draw(st.integers(0, 10**6)))
    texts = make_chain(draw(st.integers(1, 40)), draw(st.integers(2, 30)))
    texts += [" ".join(rng.choices("abcd", k=rng.randint(2, 9))) for _ in range(draw(st.integers(0, 80)))]
    return texts + rng.choices(texts, k=draw(st.integers(0, 30)))


@settings(deadline=None, derandomize=True, max_examples=40)
@given(generate_corpus(), st.sampled_from([0.3, 0.5, 0.7, 0.9]))
def test_groups_equal_the_sequential_loop(texts, threshold):
    clauses = build_clauses(texts)
    assert assign_leaders_locally(clauses, threshold) == run_sequential_loop(clauses, threshold)


@pytest.mark.parametrize("length", [3, 12, 300])
def test_shingle_sets_are_equal_exactly_when_the_word_pairs_are(length):
    rng = random.Random(length)
    texts = [" ".join(rng.choices("abc" if length < 100 else "abcdefghijkl", k=length)) for _ in range(300)]
    pairs = [frozenset(zip(text.split(), text.split()[1:], strict=False)) for text in texts]
    clauses = build_clauses(texts)
    assert clauses["shingles"].list.len().to_list() == [len(bigrams) for bigrams in pairs]
    assert len(set(zip(clauses["node"], pairs, strict=True))) == len(set(pairs)) == clauses["node"].n_unique()


def test_the_ends_of_a_chain_are_in_different_groups():
    leaders = assign_leaders_locally(build_clauses(make_chain(30, 12)), 0.5)
    assert leaders[0] != leaders[-1]
    assert len(set(leaders)) < 15


@pytest.mark.parametrize("one_task_bytes", [0, 50_000, 1 << 30])
def test_a_chain_of_a_thousand_takes_few_rounds_on_the_engine(tmp_path, one_task_bytes):
    clauses = build_clauses(make_chain(1000, 20))
    context = Context(UncommittedResult(tmp_path, "test"), EngineSelector().create_engine(), partitions=2)
    links = context.write_output(Output({"links": build_links(clauses, 0.5).cast(stars.LINK_SCHEMA)}))["links"]
    with context.engine.activate():
        assigned = pl.DataFrame([row.asDict() for row in assign_leaders(context, links, one_task_bytes).collect()])
    assert get_leaders(clauses, assigned) == run_sequential_loop(clauses, 0.5)
    round_count = len(list(tmp_path.glob("scratch/live-*")))
    assert 1 <= round_count <= 8 if one_task_bytes < 1 << 30 else round_count == 0


@pytest.mark.parametrize("threshold", [0.5, 0.9])
def test_stage_output_equals_the_sequential_loop(pipeline, threshold):
    rng = random.Random(1)
    nouns = "room pool bed view staff lobby garden bar beach street door window".split()
    base = [f"great {noun} and" for noun in nouns * 2]
    texts = [
        " ".join([*base[start : start + rng.randint(2, 9)], "lovely hotel"]) for start in rng.choices(range(14), k=400)
    ]
    rows = [{"user": str(n), "item": "i", "text": text} for n, text in enumerate(texts)]
    tables = pipeline(rows, f"group.threshold={threshold}", "spark.partitions=3", config="paper")
    leaders = run_sequential_loop(build_clauses(texts), threshold)
    expected = {str(n): leader for n, leader in enumerate(leaders) if leaders.count(leader) > 5}
    assert dict(tables["explanation_members"].select("user_id", "explanation_id").rows()) == expected
    assert tables["explanation_members"]["similarity"].min() < 1


@pytest.mark.parametrize("permutations", [16, 50, 128])
@pytest.mark.parametrize("threshold", [0.05, 0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99])
def test_the_bands_and_the_permutations_equal_datasketchs(threshold, permutations):
    try:
        index = MinHashLSH(threshold, permutations)
        expected_shape = index.b, index.r
    except ValueError:  # the optimum is one band, which datasketch rejects
        expected_shape = 1, permutations
    bands = choose_bands(threshold, permutations)
    assert (bands.count, bands.rows) == expected_shape
    np.testing.assert_array_equal(
        [bands.multipliers, bands.increments], MinHash(permutations, scheme="affine32").permutations, strict=True
    )
