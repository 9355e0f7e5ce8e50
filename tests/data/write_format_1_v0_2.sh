#!/usr/bin/env bash
# How format_1_v0_2.tar.xz was made, with whyrec installed from commit 047d7b5. Never regenerate it with later code.
set -euo pipefail
archive=$PWD/format_1_v0_2.tar.xz
mkdir /tmp/shop && cd /tmp/shop
python - <<'PYTHON'
import polars as pl
from whyrec import synthetic
reviews, items = synthetic.generate(guests=60)
# A sentence that only the erased user wrote, and one that only the pulled passage matches.
extra_sentences = {"guest-007": " The marzipan was delicious.", "guest-011": " The staff were lovely about our tandem."}
extra_sentence = pl.col("user").replace_strict(extra_sentences, default="")
reviews.with_columns(text=pl.col("text") + extra_sentence).write_csv("reviews.csv")
items.write_csv("items.csv")
PYTHON
printf '[train]\nwidth = 16\nmax_steps = 150\nlearning_rate = 0.02\n[gate]\nmin_usr = 0\n' >settings.toml
run_arguments="reviews.csv --items items.csv --out out --config settings.toml"
whyrec run $run_arguments --to justify
python - <<'PYTHON'
import polars as pl
quotes = pl.read_parquet("out/current/candidates/*.parquet").sort("item_id", "sentence_id")
first, last = quotes.row(0, named=True), quotes.row(-1, named=True)
with open("exclude.toml", "w") as file:
    file.write(f'users = ["guest-007"]\nsentences = [{first["sentence_id"]}, "about our tandem"]\n')
    file.write(f'reviews = [{last["review_id"]}]\n')
PYTHON
whyrec run $run_arguments --no-publish --set exclude.file=exclude.toml
whyrec gate out --config settings.toml
whyrec publish out
python - <<'PYTHON'
import json, whyrec
opened = whyrec.open("out")
answers = {
    "explain": opened.explain("guest-001", "hotel-01"),
    "recommend": opened.recommend("guest-001"),
    "highlights": opened.highlights("hotel-01"),
}
json.dump(answers, open("answers.json", "w"), indent=1)
PYTHON
tar --create --xz --file "$archive" --exclude report.html --owner 0 --group 0 --numeric-owner .
