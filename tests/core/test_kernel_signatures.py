"""The script with which `make quick` compiles kernels in a second process."""

import json

import numba
import numpy as np
import pytest

from scripts.kernels import SIGNATURES_PATH, UnsupportedTypeError, compile_kernels, decode_type, encode_type
from whyrec.nlp.opinion_decoding import OPINION_RECORD
from whyrec.store.results import Recency
from whyrec.util.hashing import finalize_hash

MATRIX = np.zeros((2, 3), np.float32)
READ_ONLY = np.frombuffer(b"ab", np.uint8)
RECORDS = np.zeros(1, OPINION_RECORD)


@pytest.mark.parametrize(
    "value",
    [True, 1, np.uint64(1), MATRIX, MATRIX.T, MATRIX[:, 0], READ_ONLY, RECORDS, (1, 2), Recency(MATRIX, 1)],
)
def test_a_type_survives_encoding(value):
    assert decode_type(json.loads(json.dumps(encode_type(numba.typeof(value))))) == numba.typeof(value)


def test_a_string_is_not_encoded():
    with pytest.raises(UnsupportedTypeError):
        encode_type(numba.typeof("text"))


def test_outdated_entries_are_reported_and_the_others_are_compiled():
    entries = [["whyrec.util.hashing:finalize_hash", "uint64"], ["whyrec.util.hashing:removed_kernel"]]
    entries += [["whyrec.removed_module:kernel"], ["whyrec.util.hashing:update_hash", "uint64"]]
    assert compile_kernels(list(map(json.dumps, entries))) == [name for name, *_ in entries[:0:-1]]
    assert (numba.uint64,) in finalize_hash.signatures


def test_the_recorded_signatures_can_be_decoded():
    entries = list(map(json.loads, SIGNATURES_PATH.read_text().splitlines()))
    assert entries
    assert all(encode_type(decode_type(encoded)) == encoded for _, *arguments in entries for encoded in arguments)
