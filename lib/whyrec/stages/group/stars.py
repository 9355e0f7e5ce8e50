"""EXTRA's Algorithm 1, without enumerating pairs.

A node is a distinct shingle set. A link is a row (bucket, node, weight) that puts a node in an LSH bucket. Nodes are
visited by descending weight. An unassigned node becomes a leader, and every unassigned node in its buckets is assigned
to it.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from whyrec.nlp.tokens import intern_hashes
from whyrec.schema.types import Schema
from whyrec.stages.group.minhash import Bands, compute_band_keys
from whyrec.store.output import Output
from whyrec.util.arrays import Array, flatten_lists, kernel

LINK_SCHEMA: Schema = dict.fromkeys(("bucket", "node", "weight"), pl.Int64)


def build_links(nodes: pl.DataFrame, bands: Bands) -> pl.DataFrame:
    """Return one link per node and band. Nodes with different guards never share a bucket."""
    buckets = compute_band_keys(*flatten_lists(nodes["shingles"]), bands).view(np.int64)
    buckets ^= nodes["guard"].to_numpy()[:, None]
    repeated = {name: np.repeat(nodes[name].to_numpy(), bands.count) for name in ("node", "weight")}
    return pl.DataFrame({"bucket": buckets.ravel(), **repeated})


def filter_shared_buckets(links: pl.DataFrame) -> pl.DataFrame:
    """Drop the links of single-node buckets, which are nearly all. The input must be partitioned by bucket."""
    buckets = links["bucket"].to_numpy()
    sorted_buckets = np.sort(buckets)
    duplicate_buckets = sorted_buckets[1:][sorted_buckets[1:] == sorted_buckets[:-1]]
    prefilter = np.zeros(1 << 16, bool)  # indexed by 16 bits of the key; much faster than the exact test
    prefilter[duplicate_buckets.view(np.uint16)[::4]] = True
    candidates = links.filter(pl.Series(prefilter[buckets.view(np.uint16)[::4]]))
    return candidates.filter(pl.col("bucket").is_in(pl.Series(duplicate_buckets).implode()))


def store_shared_buckets(links: pl.DataFrame) -> Output:
    return Output({"links": filter_shared_buckets(links)})


def select_leaders(links: pl.DataFrame) -> pl.DataFrame:
    """Run the paper's sequential loop, and return the leaders' links. `links` must contain all active links."""
    links = links.sort("weight", "node", descending=[True, False])
    buckets, _ = intern_hashes(links["bucket"].hash().to_numpy(writable=True))
    return links.filter(pl.Series(_mark_leaders(links["node"].to_numpy(writable=True), buckets)))


@kernel
def _mark_leaders(nodes: Array, buckets: Array) -> Array:
    """Return whether each link belongs to a leader. The links must be sorted by node priority."""
    is_leader_link = np.zeros(len(nodes), np.bool_)
    bucket_has_leader = np.zeros(len(nodes) + 1, np.bool_)
    start = 0
    while start < len(nodes):
        end = start
        is_leader = True
        while end < len(nodes) and nodes[end] == nodes[start]:
            is_leader &= not bucket_has_leader[buckets[end]]
            end += 1
        for index in range(start, end):
            is_leader_link[index] = is_leader
            bucket_has_leader[buckets[index]] |= is_leader
        start = end
    return is_leader_link


def split_round(round_index: int, _: int, frames: Iterator[pl.DataFrame]) -> Iterator[Output]:
    """Store the links of a round's leaders, and the links that remain active. Any partitioning is valid."""
    for links in frames:
        leader_links = links.filter("leads").select(*LINK_SCHEMA)
        active_links = links.filter(~pl.col("taken")).select(*LINK_SCHEMA)
        yield Output({f"leading-{round_index}": leader_links, f"live-{round_index}": active_links})
