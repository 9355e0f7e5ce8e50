"""Decode the data that is embedded in a report."""

import base64
import gzip
import json
import re


def get_report_path(location):
    """`location` is a report's file, or an output directory."""
    return location if location.suffix else location / "current" / "report.html"


def read_chunks(location):
    page = get_report_path(location).read_text(encoding="utf-8")
    chunks = re.findall(r'<script type="application/gzip" id="chunk-([^"]+)">([^<]*)', page)
    return {name: json.loads(gzip.decompress(base64.b64decode(payload))) for name, payload in chunks}


def read_report_text(location):
    return json.dumps(read_chunks(location), ensure_ascii=False)


def read_item_rows(chunks, prefix):
    """Return each item's row of the chunks of the kind `prefix`, by item id."""
    rows = (row for name, chunk in chunks.items() if name.startswith(f"{prefix}-") for row in chunk)
    return {chunks["summary"]["items"][row["item"]]["item_id"]: row for row in rows}


def read_sentence_lists(chunks):
    """Return the texts of each list of sentences, by item id and list name."""
    lists = {}
    for item_id, row in read_item_rows(chunks, "reviews").items():
        if row["lists"]:
            texts = [text for sentences in row["reviews"]["sentences"] for text in sentences]
            for name, indices in zip(row["lists"]["name"], row["lists"]["indices"], strict=True):
                lists[item_id, name] = [texts[index] for index in indices]
    return lists
