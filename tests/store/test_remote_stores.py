"""What differs between file systems: addresses, exclusive creation, times, configuration and outages."""

import os
import pickle
import time
from datetime import timedelta
from importlib import import_module

import fsspec
import polars as pl
import pytest
from botocore.exceptions import EndpointConnectionError
from s3fs import S3FileSystem
from upath import UPath

from tests.conftest import find_free_port, wait_until
from tests.ingest.reading import run_first_pass
from tests.store.servers import LOOPBACK, ArrowHdfs, WebHdfs, serve_s3, serve_sftp, write_certificate
from whyrec.config.sections import Ingest
from whyrec.io import filesystem, s3
from whyrec.io.sources import find_sources
from whyrec.store.garbage import find_garbage
from whyrec.store.leases import Lease, read_leases
from whyrec.store.output import Output, ResultWriter, write_attempt
from whyrec.store.releases import Store
from whyrec.store.results import StoredTable, TableSize
from whyrec.store.views import build_views_sql
from whyrec.util.errors import UserError

ROWS = pl.DataFrame({"user_id": ["a", "b"]})


@pytest.fixture(params=[ArrowHdfs, WebHdfs], ids=["hdfs", "webhdfs"])
def hdfs_store(request, tmp_path, monkeypatch):
    protocol = request.param.protocol
    monkeypatch.setitem(import_module("fsspec.registry")._registry, protocol, request.param)
    store = Store(f"{protocol}://namenode.invalid:8020{tmp_path}")
    store.prepare()
    return store


def test_hdfs_creates_a_file_only_once_and_replaces_one_on_request(hdfs_store):
    path = hdfs_store.get_release_directory(1) / "release.json"
    filesystem.create_exclusive(path, "first")
    with pytest.raises(FileExistsError):
        filesystem.create_exclusive(path, "second")
    assert path.read_text() == "first"
    filesystem.write_text(path, "third")
    assert path.read_text() == "third"
    assert list(path.parent.iterdir()) == [path]


def test_hdfs_commits_an_attempt(hdfs_store):
    draft = hdfs_store.create_uncommitted_result("recommend", "fingerprint")
    writer = ResultWriter(draft)
    writer.commit([write_attempt(draft, 1, 0, [Output({"exhausted_users": ROWS})])])
    assert writer.get_tables()["exhausted_users"].read().equals(ROWS)


def test_gc_finds_an_abandoned_draft_on_hdfs_and_keeps_a_recent_one(hdfs_store):
    abandoned, recent = (hdfs_store.create_uncommitted_result("ingest", fingerprint) for fingerprint in ("old", "new"))
    for draft in (abandoned, recent):
        filesystem.write_text(draft.scratch_directory / "part", "")
    two_days_ago = time.time() - timedelta(days=2).total_seconds()
    os.utime((abandoned.scratch_directory / "part").path, (two_days_ago, two_days_ago))
    assert find_garbage(hdfs_store, 1, timedelta(days=1)) == [abandoned.directory]


@pytest.mark.filterwarnings("ignore:UPath 'webhdfs'")
@pytest.mark.parametrize(
    "address",
    [
        "abfss://container@account.dfs.core.windows.net/out",
        "abfs://container@account.dfs.core.windows.net/a/out",
        "az://container/out",
        "hdfs://namenode.invalid:8020/out",
        "webhdfs://namenode.invalid:9870/a/out",
        "sftp://export@files.invalid:2222/out",
        "s3://bucket/out",
    ],
)
def test_an_address_keeps_its_host_or_account(address):
    table = StoredTable(UPath(address) / "events", TableSize(), "fingerprint")  # a path alone does not connect
    assert filesystem.format_address(table.directory) == f"{address}/events"
    assert f"'{address}/events/*.parquet'" in build_views_sql({"events": table})


def test_a_path_keeps_its_host_on_the_way_to_a_task(hdfs_store):
    address = filesystem.format_address(pickle.loads(pickle.dumps(hdfs_store.results_directory)))
    assert "://namenode.invalid:8020/" in address


@pytest.fixture
def aws_config(tmp_path, monkeypatch):
    """The path of the AWS configuration file, with dummy credentials, and a table in the bucket `shop`."""
    for name in [name for name in os.environ if name.startswith("AWS_") or name == "REQUESTS_CA_BUNDLE"]:
        monkeypatch.delenv(name)
    variables = {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": tmp_path / "config",
        "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "credentials",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    (tmp_path / "shop").mkdir()
    ROWS.write_parquet(tmp_path / "shop" / "users.parquet")
    S3FileSystem.clear_instance_cache()
    yield tmp_path / "config"
    S3FileSystem.clear_instance_cache()


def assert_s3_reads_agree():
    path = filesystem.resolve_path("s3://shop/users.parquet")
    assert pl.read_parquet(path.read_bytes()).equals(ROWS)
    assert filesystem.read_parquet(path).equals(ROWS)


@pytest.mark.parametrize("source", ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "services", "profile"])
def test_polars_reads_from_the_endpoint_that_s3fs_writes_to(aws_config, tmp_path, monkeypatch, source):
    with serve_s3(tmp_path) as endpoint, serve_s3(tmp_path / "empty") as overridden_endpoint:
        config = f"[default]\nendpoint_url = {endpoint if source == 'profile' else overridden_endpoint}\n"
        if source == "services":
            config += f"services = own\n[services own]\ns3 =\n  endpoint_url = {endpoint}\n"
        elif source != "profile":
            monkeypatch.setenv(source, endpoint)
        aws_config.write_text(config)
        assert_s3_reads_agree()
        assert s3.get_polars_options(filesystem.resolve_path("s3://shop").fs)["aws_endpoint_url"] == endpoint


@pytest.mark.parametrize("source", ["AWS_CA_BUNDLE", "profile"])
def test_a_private_certificate_authority_is_trusted_for_every_read(aws_config, tmp_path, monkeypatch, source):
    write_certificate(bundle := tmp_path / "bundle.pem")
    if source == "profile":
        aws_config.write_text(f"[default]\nca_bundle = {bundle}\n")
    else:
        monkeypatch.setenv(source, str(bundle))
    with serve_s3(tmp_path, bundle) as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        assert_s3_reads_agree()


def test_the_heartbeat_of_a_lease_survives_an_outage(tmp_path, monkeypatch):
    store = Store(tmp_path)
    errors = [EndpointConnectionError(endpoint_url=f"http://{LOOPBACK}"), TimeoutError(), RuntimeError("throttled")]
    write_text = filesystem.write_text

    def write_after_outage(path, text):
        if errors:
            raise errors.pop()
        write_text(path, text)

    monkeypatch.setattr("whyrec.store.leases._HEARTBEAT_INTERVAL", timedelta(milliseconds=1))
    monkeypatch.setattr(filesystem, "write_text", write_after_outage)
    with Lease.acquire(store):
        wait_until(lambda: read_leases(store), lambda: "The lease was not renewed.", seconds=30)
    assert not errors


@pytest.fixture
def sftp_login(monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "sftp", {"password": "test", "allow_agent": False, "look_for_keys": False})


def test_reviews_are_read_over_sftp(tmp_path, sftp_login):
    reviews = pl.DataFrame({"item": "tent", "text": ["It kept us dry.", "The zip broke."]})
    (tmp_path / "in").mkdir()
    reviews.write_csv(tmp_path / "in" / "a.csv")
    reviews.write_parquet(tmp_path / "in" / "b.parquet")
    reviews.write_ndjson(tmp_path / "in" / "c.jsonl")
    with serve_sftp(tmp_path) as port:
        sources = find_sources([f"sftp://export@{LOOPBACK}:{port}/in"]).sources
        assert run_first_pass(pickle.loads(pickle.dumps(sources)), Ingest()).row_count == 6


def test_an_sftp_server_that_is_down_is_named(sftp_login):
    with pytest.raises(UserError, match=f"Cannot connect to sftp://{LOOPBACK}"):
        filesystem.resolve_path(f"sftp://{LOOPBACK}:{find_free_port()}/in")
