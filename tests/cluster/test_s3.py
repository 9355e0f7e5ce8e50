from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pyarrow.parquet as pq
import pytest
from mlflow import MlflowClient

import whyrec as package
from tests.cluster.conftest import SECRET, assert_success
from tests.cluster.faulty_s3 import serve_faulty_s3
from tests.conftest import publish_results, read_all_rows, run_command
from whyrec.io import filesystem
from whyrec.stages.ingest import input_splits
from whyrec.store.releases import Release, Store
from whyrec.util.errors import UserError


def test_the_complete_pipeline_reads_and_writes_s3(
    bucket, reviews, whyrec, local, mlflow_server, monkeypatch, tmp_path
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)
    filesystem.resolve_path(f"{bucket}/in/May 2024/reviews.csv").write_bytes(reviews.read_bytes())
    out = f"{bucket}/out".replace("s3:", "s3a:")
    settings = ("--config", reviews.with_name("quick.toml"))
    output = [whyrec("doctor", out), whyrec("run", f"{bucket}/in", "--out", out, "--to", "justify", *settings)]
    initial_rows = read_all_rows(out)
    assert initial_rows == {name: local[name] for name in initial_rows}
    output.append(whyrec("run", f"{bucket}/in/*/*.csv", "--out", out, "--no-publish", *settings))
    assert output[-1].err.count("unchanged") == 7
    whyrec("publish", out)

    store = Store(out)
    assert (
        f"'{store.require_published_release().get_table('recommendations').directory}/*.parquet'"
        in (store.root / "views.sql").read_text()
    )
    table = pl.DataFrame(pq.read_table(str(store.require_published_release().get_table("recommendations").directory)))
    first_row = table.row(0, named=True)
    assert first_row["predicted_rating"]
    assert package.open(out).recommend(first_row["user_id"])[0] == first_row
    with filesystem.replace_atomically(filesystem.resolve_path(f"{bucket}/pairs.parquet")) as path:
        table.select("user_id", "item_id").write_parquet(path)
    whyrec("explain", out, f"{bucket}/pairs.parquet", f"{bucket}/explained.parquet")
    assert pq.read_table(f"{bucket}/explained.parquet")["explanation"].to_pylist() == table["explanation"].to_list()

    logged_runs = MlflowClient(mlflow_server).search_runs(
        [MlflowClient(mlflow_server).get_experiment_by_name("whyrec").experiment_id],
        f"tags.result = '{store.read_latest_release().results['train'].directory.name}'",
    )
    assert logged_runs[0].data.metrics
    assert SECRET not in repr([output, logged_runs])
    assert not any(SECRET.encode() in file.read_bytes() for file in filesystem.list_files(store.root))

    whyrec("rollback", out)
    whyrec("gc", out, "--keep", 1, "--yes")
    assert read_all_rows(out) == initial_rows
    remaining_results = {
        file.relative_to(store.results_directory).parts[0] for file in filesystem.list_files(store.results_directory)
    }
    assert (remaining_results, len(remaining_results)) == (set(store.read_latest_release().directory_names.values()), 7)


def test_concurrent_writers_on_s3_lose_no_result_without_a_lock(bucket, pipeline, reviews, unreported):
    local_store = Store(pipeline(reviews, to="examples").out)
    store = Store(f"{bucket}/concurrent")
    for file in filesystem.list_files(local_store.results_directory):
        (store.root / file.relative_to(local_store.root).as_posix()).write_bytes(file.read_bytes())
    results = store.open_results(
        {stage: result.directory.name for stage, result in local_store.read_latest_release().results.items()}, {}
    )
    with ThreadPoolExecutor(len(results)) as pool:
        list(pool.map(lambda result: publish_results(store, [result]), results.values()))
    assert store.read_latest_release().results == results
    assert all(f"VIEW {name} " in (store.root / "views.sql").read_text() for name in Release(results).tables)


def test_a_missing_input_is_reported(bucket, whyrec):
    with pytest.raises(UserError, match="No file at s3://shop/nothing"):
        whyrec("run", f"{bucket}/nothing", "--out", f"{bucket}/unused")


def test_a_json_lines_file_that_is_split_into_byte_ranges_is_read_from_s3(
    bucket, reviews, pipeline, local, monkeypatch
):
    input_url = f"{bucket}/large.jsonl"
    filesystem.resolve_path(input_url).write_text(pl.read_csv(reviews).write_ndjson())
    monkeypatch.setattr(input_splits, "SPAN_BYTES", 100_000)
    assert filesystem.resolve_path(input_url).stat().st_size > 3 * input_splits.SPAN_BYTES
    assert pipeline(input_url, to="ingest").read_sorted_rows("reviews") == local["reviews"]


def test_a_conflicting_write_is_retried_and_denied_deletes_are_reported(bucket, reviews, whyrec):
    out = f"{bucket}/faulty"
    whyrec("run", reviews, "--out", out, "--to", "ingest")
    whyrec("run", reviews, "--out", out, "--to", "ingest", "--no-publish", "--set", "ingest.split_seed=2")
    with serve_faulty_s3(conflicts=2, denies_deletes=True) as server:
        published, *failed_processes = (
            run_command("whyrec", *arguments, AWS_ENDPOINT_URL=server.address)
            for arguments in (("publish", out), ("gc", out, "--keep", 1, "--yes"), ("doctor", out, "--no-spark"))
        )
    assert ("Release 2" in assert_success(published).stdout, server.conflicts) == (True, 0)
    for process in failed_processes:
        assert (process.returncode, "s3:DeleteObject" in process.stderr) == (2, True), process.stderr
        assert not any(word in process.stdout for word in ("Deleted", "is writable"))
    assert "Waiting" not in whyrec("status", out).out


def test_a_denied_artifact_bucket_is_reported_and_training_is_kept(bucket, reviews, whyrec, mlflow_server, tmp_path):
    MlflowClient(mlflow_server).create_experiment("denied", f"{bucket}/denied")
    whyrec("run", reviews, "--out", tmp_path, "--to", "examples")
    arguments = ("--from", "train", "--to", "train", "--set", "train.max_steps=2", "--set", "mlflow.experiment=denied")
    with serve_faulty_s3(denied_prefix="/shop/denied") as server:
        variables = {"MLFLOW_TRACKING_URI": mlflow_server, "MLFLOW_S3_ENDPOINT_URL": server.address}
        output = assert_success(run_command("whyrec", "run", "--out", tmp_path, *arguments, **variables)).stderr
    assert ("AccessDenied" in output, "could not be reached" in output) == (True, False), output
    assert "model" in Store(tmp_path).require_published_release().tables
