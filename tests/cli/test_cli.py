"""The commands and the job, as users call them."""

import os
import random
import shutil
import sys

import duckdb
import polars as pl
import pytest

import whyrec as package
from tests.conftest import ROOT, Tables, run_command
from whyrec import synthetic
from whyrec.cli.display import sanitize_text
from whyrec.store.releases import Store
from whyrec.util.errors import UserError
from whyrec.util.hashing import compute_content_id


@pytest.fixture
def reviews(tmp_path):
    synthetic.generate_corpus(guests=40)[0].write_csv(tmp_path / "reviews.csv")
    return tmp_path / "reviews.csv"


@pytest.mark.slow
def test_job_output_is_independent_of_partition_count_row_order_and_hash_seed(pipeline, tmp_path):
    rows = synthetic.generate_corpus(guests=150)[0].with_columns(pl.col("time").dt.epoch("s")).to_dicts()
    rows += [{"user": f"гость{n}", "item": "hôtel", "text": "The café was lovely 😀. 很好"} for n in range(7)]
    expected = pipeline(rows, "spark.partitions=1")
    random.Random(0).shuffle(rows)
    for part in range(3):
        pl.DataFrame(rows[part::3]).write_ndjson(tmp_path / f"part{part}.jsonl")
    job = ROOT / "jobs" / "extract_explanations.py"
    options = ("--out", tmp_path / "out", "--set", "spark.partitions=7")
    process = run_command(
        "spark-submit",
        "--conf",
        "spark.executorEnv.PYTHONHASHSEED=7",
        job,
        tmp_path / "*.jsonl",
        *options,
        PYTHONHASHSEED="7",
    )
    assert process.returncode == 0, process.stdout + process.stderr
    actual = Tables(tmp_path / "out", [])
    assert "The café was lovely 😀" in expected["explanations"]["text"]
    for name in Store(tmp_path / "out").require_published_release().tables:
        assert actual.read_sorted_rows(name) == expected.read_sorted_rows(name), name


def test_demo_prints_synthetic_notice_and_explanations(demo):
    assert all(part in demo.printed for part in ("synthetic", "BLEU-1", "For guest-"))
    assert demo["explanations"].sort("size", "text", descending=[True, False])["text"][0] in demo.printed


def test_demo_prints_a_page_with_its_summary_key_points_and_dated_quotes(demo):
    item_id = demo["items"].sort("reviews", "item_id", descending=[True, False])["item_id"][0]
    page = package.open(demo.out).get_page(item_id)
    printed = " ".join(demo.printed.split())
    assert page["summary"] in printed
    row = next(row for row in page["highlights"] if row["key_points"] and row["quotes"])
    assert row["key_points"][0]["label"] in printed
    assert row["quotes"][0]["date"] in printed


def test_doctor_checks_java_output_directory_and_workers(whyrec, tmp_path):
    assert all(part in whyrec("doctor", tmp_path).out for part in ("is writable", "with the same packages"))
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="Cannot write to"):
        whyrec("doctor", tmp_path / "file" / "out")


def test_unchanged_rerun_reuses_all_stages_without_java(whyrec, reviews, tmp_path):
    whyrec("run", reviews, "--out", tmp_path / "out", "--to", "group")
    rerun = run_command("whyrec", "run", reviews, "--out", tmp_path / "out", "--to", "group", JAVA_HOME="/nowhere")
    assert {"ingest: unchanged", "annotate: unchanged", "group: unchanged"} <= set(rerun.stderr.splitlines())
    assert Store(tmp_path / "out").require_published_release().number == 1


def test_changed_setting_reruns_one_stage_and_edited_input_reruns_all(whyrec, reviews, tmp_path):
    arguments = ("run", reviews, "--out", tmp_path / "out", "--to", "group")
    whyrec(*arguments)
    assert whyrec(*arguments, "--set", "group.min_size=2").err.count("unchanged") == 2
    original_stat = reviews.stat()
    reviews.write_text(reviews.read_text().replace("pool", "pond"))
    os.utime(reviews, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    assert "unchanged" not in whyrec(*arguments).err


def test_downstream_tables_are_stale_until_their_stage_runs(whyrec, reviews, tmp_path):
    out = tmp_path / "out"
    whyrec("run", reviews, "--out", out, "--to", "group")
    whyrec("run", reviews, "--out", out, "--to", "ingest", "--set", "ingest.split_seed=2")
    assert whyrec("status", out).out.count("(stale)") == 2
    with pytest.raises(UserError, match="stale result of annotate"):
        whyrec("run", "--out", out, "--from", "group", "--to", "group")
    whyrec("run", "--out", out, "--from", "annotate", "--to", "group")
    assert "stale" not in whyrec("status", out).out


def test_tables_are_not_visible_before_publish(whyrec, reviews, tmp_path):
    out = tmp_path / "it's [out]"
    whyrec("run", reviews, "--out", out, "--to", "ingest", "--no-publish")
    whyrec("run", "--out", out, "--from", "annotate", "--to", "annotate", "--no-publish")
    assert not (out / "current").exists()
    whyrec("publish", out)
    database = duckdb.connect().execute((out / "views.sql").read_text())
    joined = database.execute("SELECT count(DISTINCT review_id) FROM sentences JOIN reviews USING (review_id)")
    assert joined.fetchone() == (len(pl.read_csv(reviews)),)


def test_failed_run_leaves_release_unchanged(whyrec, reviews, tmp_path):
    whyrec("run", tmp_path, "--out", tmp_path, "--to", "ingest")
    rerun = whyrec("run", tmp_path, "--out", tmp_path, "--to", "ingest")
    assert "unchanged" in rerun.err  # the output tables are not read as input
    expected_rows = Tables(tmp_path, []).read_sorted_rows("reviews")
    reviews.write_text("user,item,text\n")
    with pytest.raises(UserError):
        whyrec("run", tmp_path, "--out", tmp_path)
    assert Tables(tmp_path, []).read_sorted_rows("reviews") == expected_rows


@pytest.mark.parametrize("name", ["views.sql", "current"])
def test_existing_user_file_is_not_overwritten(whyrec, reviews, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match="not written by whyrec"):
        whyrec("run", reviews, "--out", tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_store_with_newer_format_is_rejected(whyrec, reviews, tmp_path):
    whyrec("run", reviews, "--out", tmp_path / "out", "--to", "ingest")
    (tmp_path / "out" / "current" / "release.json").write_text('{"format": 99}')
    with pytest.raises(UserError, match="format 99"):
        whyrec("status", tmp_path / "out")


@pytest.mark.parametrize(
    ("arguments", "environment", "message"),
    [
        (("--set", "group.treshold=1"), {}, "Did you mean group.threshold?"),
        (("--to", "groups"), {}, "Did you mean group?"),
        (("missing.csv",), {}, "No file at missing.csv"),
        (("s3://key:secret@bucket/in",), {}, "Leave credentials out"),
        (("--config", "missing.toml"), {}, "Cannot read the settings"),
        (("--set", "spark.engine=spark"), {"JAVA_HOME": "/nowhere"}, "Install it: "),
        (("--set", "ingest.columns.user=who"), {}, "ingest.columns names 'who'"),
    ],
)
def test_user_error_exits_2_without_traceback(reviews, tmp_path, arguments, environment, message):
    process = run_command("whyrec", "run", reviews, *arguments, "--out", tmp_path / "out", **environment)
    assert process.returncode == 2
    assert message in process.stderr.splitlines()[-1]
    assert "Traceback" not in process.stderr
    assert "\tat " not in process.stderr


def test_show_prints_an_items_highlights_justification_and_complaints(whyrec, tmp_path):
    synthetic.generate_corpus(guests=400)[0].write_csv(tmp_path / "reviews.csv")
    whyrec("run", tmp_path / "reviews.csv", "--out", tmp_path, "--to", "justify")
    item = Tables(tmp_path, [])["justifications"].drop_nulls(["text", "complaints"]).row(0, named=True)
    top_highlight = Tables(tmp_path, [])["highlights"].filter(item_id=item["item_id"], rank=1)
    stdout = " ".join(run_command("whyrec", "show", tmp_path, item["item_id"], JAVA_HOME="/nowhere").stdout.split())
    counts = " ".join(map(str, top_highlight.select("topic", "verdict", "positive", "negative").row(0)))
    assert all(part in stdout for part in (item["text"], item["complaints"], counts))
    with pytest.raises(UserError, match="no item 'nothing'"):
        whyrec("show", tmp_path, "nothing")


def test_kernels_run_without_writable_cache_directory(tmp_path):
    """Permissions do not stop root, so a regular file occupies the path of each cache directory."""
    shutil.copytree(ROOT / "lib" / "whyrec", tmp_path / "whyrec", ignore=shutil.ignore_patterns("__pycache__"))
    blocking_file = tmp_path / "whyrec" / "util" / "__pycache__"
    blocking_file.touch()
    script = "import polars as pl; from whyrec.util import hashing; "
    script += "print(hashing.__file__, hashing.compute_content_id(pl.Series([1]))[0])"
    process = run_command(sys.executable, "-c", script, cwd=tmp_path, HOME=blocking_file, XDG_CACHE_HOME=blocking_file)
    expected = [str(blocking_file.with_name("hashing.py")), str(compute_content_id(pl.Series([1]))[0])]
    assert process.stdout.split() == expected, process.stderr


def test_control_characters_and_markup_in_review_text_are_not_interpreted():
    assert sanitize_text("\x1b[2J[bold]Nice\x9b").plain == " [2J[bold]Nice "


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("jcmd"), reason="this Java has no jcmd")
def test_the_embedded_jvm_has_its_optimising_compiler_off(jvm_spark):
    assert (
        "Exclude:true"
        in run_command("jcmd", jvm_spark.sparkContext._gateway.proc.pid, "Compiler.directives_print").stdout
    )
