#!/usr/bin/env bash
# How format_1.tar.xz was made, with whyrec installed from commit 000da16. It is never made again with later code.
set -euo pipefail
archive=$PWD/format_1.tar.xz
mkdir -p /tmp/shop && cd /tmp/shop
python - <<'PYTHON'
from whyrec import synthetic
reviews, items = synthetic.generate(guests=60)
reviews = reviews.with_columns(email=reviews["user"] + "@example.com")
open("reviews.csv", "w").write(reviews.write_csv() + 'guest-003,"cut off')
items.write_csv("items.csv")
PYTHON
printf '[train]\nwidth = 16\nmax_steps = 150\nlearning_rate = 0.02\n[gate]\nmin_usr = 0\n' >settings.toml
night="reviews.csv --items items.csv --out out --config settings.toml"
whyrec run $night --to justify
whyrec run $night --no-publish --set 'exclude.users=["guest-007"]'
whyrec gate out --config settings.toml
whyrec publish out
whyrec export out mlflow served
python - <<'PYTHON'
import json, polars as pl, whyrec
from whyrec.model.saved import Model
opened, pair = whyrec.open("out"), pl.DataFrame({"user_id": ["guest-001"], "item_id": ["hotel-01"]})
answers = {
    "explain": opened.explain("guest-001", "hotel-01"),
    "recommend": opened.recommend("guest-001"),
    "predict": Model.load("out/current/model").predict(pair).to_dicts(),
}
json.dump(answers, open("answers.json", "w"), indent=1)
PYTHON
tar --create --xz --file "$archive" --exclude report.html --owner 0 --group 0 .
