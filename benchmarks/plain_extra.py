"""A direct implementation of the EXTRA paper, as a baseline: NLTK's tagger and datasketch, one clause at a time."""

import re
from itertools import pairwise

import nltk
from datasketch import MinHash, MinHashLSH

FIRST_PERSON = {"i", "me", "my", "mine", "myself", "we", "us", "our", "ours", "ourselves"}


def iter_clauses(texts):
    tagger = nltk.PerceptronTagger()  # loaded once; nltk.pos_tag would reload it for every clause
    for text in texts:
        for clause in re.split(r"[.,:?!\n]", text):
            words = clause.lower().split()
            if len(words) >= 2 and not FIRST_PERSON.intersection(words):  # the cheap tests first
                tags = {tag[:2] for _, tag in tagger.tag(words)}
                if {"NN", "JJ"} <= tags:
                    yield words


def compute_shingles(words):
    return {f"{first} {second}" for first, second in pairwise(words)}


def group_sequentially(index, signatures, min_size=6):
    """Run Algorithm 1. The key of each signature in `index` must be its position in `signatures`."""
    assigned, groups = set(), []
    for position, signature in enumerate(signatures):
        if position not in assigned:
            members = [other for other in index.query(signature) if other not in assigned]
            assigned.update(members)
            if len(members) >= min_size:
                groups.append(members)
    return groups


def group_with_datasketch(clauses):
    signatures = MinHash.bulk(
        ([shingle.encode() for shingle in compute_shingles(words)] for words in clauses), num_perm=128
    )
    index = MinHashLSH(threshold=0.9, num_perm=128)
    with index.insertion_session() as session:
        for position, signature in enumerate(signatures):
            session.insert(position, signature, check_duplication=False)
    return group_sequentially(index, signatures)


def extract_groups(texts):
    return group_with_datasketch(list(iter_clauses(texts)))
