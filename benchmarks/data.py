"""The real corpora and gold files, which are next to the checkout or in WHYREC_DATA."""

import gzip
import json
import os
from pathlib import Path

DATA_DIRECTORY = Path(os.environ.get("WHYREC_DATA", Path(__file__).parents[2] / "shared" / "data"))
HOTELS = DATA_DIRECTORY / "corpora" / "hotels"
GAMES = DATA_DIRECTORY / "corpora" / "games"
INSTRUMENTS = DATA_DIRECTORY / "corpora" / "instruments.json.gz"


def read_gold_lines(name):
    with gzip.open(DATA_DIRECTORY / "gold" / name, "rt", encoding="utf-8") as lines:
        return list(lines)


def read_gold_records(name):
    return [json.loads(line) for line in read_gold_lines(name)]
