"""`whyrec serve`. Every server here listens on loopback, whatever address its settings name."""

import json
import re
import shutil
import socket
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPMessage
from threading import Event, Thread
from typing import NamedTuple
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

import pytest
import uvicorn
from pydantic import TypeAdapter

import whyrec as package
from tests.conftest import ROOT, find_free_port, start_process, wait_until
from tests.serving.shop import (
    CLEAN_HOTEL,
    DIRTY_HOTEL,
    HOTELS,
    ODD_IDS,
    publish_changed_table,
    publish_numbered_release,
)
from tests.store.servers import LOOPBACK, serve_s3
from whyrec.config.sections import Exclude
from whyrec.exclusions.recording import record_exclusions
from whyrec.serving import following
from whyrec.serving.json_values import stringify_ids
from whyrec.serving.web import schemas
from whyrec.serving.web.app import create_app
from whyrec.serving.web.rendering import render_snippet
from whyrec.serving.web.server import BoundedHttpProtocol
from whyrec.serving.web.settings import MAX_HEADER_BYTES, MAX_IDS, MAX_URL_BYTES, ServerSettings
from whyrec.store.releases import RELEASE_FILE
from whyrec.util.errors import UserError

TOKEN = "a-token-for-these-tests"
PAGE_PATH = f"/items/{CLEAN_HOTEL}"
USER_PATH = "/users/guest-01/recommendations"
BASKET_PATH = f"/recommendations?item_id={HOTELS[2]}"


class Reply(NamedTuple):
    status: int
    headers: HTTPMessage
    text: str

    @property
    def value(self):
        return json.loads(self.text)


class Client(NamedTuple):
    port: int

    def get(self, path, headers=(), method="GET", body=None):
        with closing(HTTPConnection(LOOPBACK, self.port, timeout=60)) as connection:
            connection.request(method, path, body, dict(headers))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())

    def wait_for_health(self, **expected):
        wait_until(lambda: expected.items() <= self.get("/health").value.items(), lambda: self.get("/health").text)


@contextmanager
def run_app(output_directory, **settings):
    app = create_app(ServerSettings(output_directory=str(output_directory), **settings))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, http=BoundedHttpProtocol, ws="none"))
    with socket.create_server((LOOPBACK, 0)) as listener:
        thread = Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield Client(listener.getsockname()[1])
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def client(shop):
    with run_app(shop.root) as client:
        yield client


@pytest.fixture(scope="module")
def reader(shop):
    return package.open(shop.root)


@pytest.fixture
def fast_polling(monkeypatch):
    monkeypatch.setattr(following, "POLL_SECONDS", 0.05)


def test_each_endpoint_returns_the_readers_answer_in_the_documented_schema(client, reader):
    basket_query = urlencode({"item_id": HOTELS[2:4], "exclude": HOTELS[4:6], "category": "hotel", "top": 4}, True)
    cases = {
        PAGE_PATH: (reader.get_page(CLEAN_HOTEL), schemas.Page),
        f"{PAGE_PATH}/similar?top=3": (reader.find_similar_items(CLEAN_HOTEL, top=3), list[schemas.SimilarItem]),
        f"/items/{DIRTY_HOTEL}/similar?better_on=cleanliness": (
            reader.find_similar_items(DIRTY_HOTEL, "cleanliness"),
            list[schemas.SimilarItem],
        ),
        f"/recommendations?{basket_query}": (
            reader.recommend_for_items(HOTELS[2:4], "hotel", HOTELS[4:6], 4),
            list[schemas.Recommendation],
        ),
    }
    for path, (expected, schema) in cases.items():
        reply = client.get(path)
        assert expected
        assert reply.value == stringify_ids(expected)
        TypeAdapter(schema).validate_json(reply.text, strict=True)
    assert schemas.Health.model_validate_json(client.get("/health").text).release == 1


@pytest.mark.parametrize("item_id", ODD_IDS)
def test_an_id_may_have_any_character(client, reader, item_id):
    path = f"/items/{quote(item_id, safe='')}"
    assert client.get(path).value["item_id"] == item_id
    assert client.get(f"{path}/snippet.html").text == render_snippet(reader.get_page(item_id)).decode()
    assert client.get(f"{path}/similar").value == stringify_ids(reader.find_similar_items(item_id))
    assert client.get(f"/?{urlencode({'item_id': item_id})}").status == 200


def test_a_slash_in_an_id_need_not_be_encoded(client):
    assert client.get("/items/a/b").value["item_id"] == "a/b"
    assert client.get(f"/users/{quote('guest/ü')}/recommendations").value[0]["because_item_id"] == HOTELS[2]


def test_a_users_own_words_are_only_in_that_users_response(client, reader):
    sentences = reader.table("sentences").collect()
    replies = {user_id: client.get(f"/users/{user_id}/recommendations") for user_id in ("guest-01", "guest-02", "x")}
    for user_id, reply in replies.items():
        rows = TypeAdapter(list[schemas.UserRecommendation]).validate_json(reply.text)
        assert [row.model_dump(exclude={"because_text"}) for row in rows] == stringify_ids(reader.recommend(user_id))
        cited_texts = {row.because_text for row in rows} - {None}
        assert cited_texts <= set(sentences.filter(user_id=user_id)["text"])
        assert bool(cited_texts) == (user_id != "x")
        assert reply.headers["Cache-Control"] == "private, no-store"
    for path in (PAGE_PATH, f"{PAGE_PATH}/snippet.html", f"{PAGE_PATH}/similar", BASKET_PATH):
        assert not re.search(r'guest-|fan-|because_text|"because_sentence_id":"', client.get(path).text)


@pytest.mark.parametrize("path", [PAGE_PATH, f"{PAGE_PATH}/snippet.html", BASKET_PATH])
def test_a_matching_etag_gets_status_304(client, path):
    etag = client.get(path).headers["ETag"]
    for header in (etag, f'"other", W/{etag}', "*"):
        reply = client.get(path, {"If-None-Match": header})
        assert (reply.status, reply.text, reply.headers["ETag"]) == (304, "", etag)
    assert client.get(path, {"If-None-Match": '"other"'}).status == 200
    assert client.get(path, method="HEAD").headers["ETag"] == etag


@pytest.mark.parametrize(
    ("path", "field"),
    [
        ("/recommendations", "item_id"),
        ("/recommendations?item_id=", "item_id"),
        (f"{BASKET_PATH}{'&item_id=a' * MAX_IDS}", "item_id"),
        (f"{BASKET_PATH}{'&exclude=a' * (MAX_IDS + 1)}", "exclude"),
        (f"{BASKET_PATH}&top=ten", "top"),
        (f"{BASKET_PATH}&categry=hotel", "categry"),
        (f"{USER_PATH}?top=0", "top"),
        (f"{PAGE_PATH}/similar?top=101", "top"),
        (f"{PAGE_PATH}/similar?better_on=no+such+topic", "better_on"),
        ("/items/%FF", "item_id"),
        ("/items/", "item_id"),
    ],
    ids=lambda value: value[:60],
)
def test_a_malformed_request_gets_status_400_and_the_fields_name(client, path, field):
    reply = client.get(path)
    assert (reply.status, reply.value["field"]) == (400, field)
    assert f"`{field}`" in reply.value["error"]


def test_other_errors_have_their_status(client):
    paths = ("/items/unknown", "/items/unknown/snippet.html", "/items/unknown/similar", "/unknown")
    assert {client.get(path).status for path in paths} == {404}
    assert client.get(PAGE_PATH, method="DELETE").status == 405
    assert client.get(PAGE_PATH, body="{}").status == 413
    assert client.get(f"/items/{'a' * MAX_URL_BYTES}").status == 414
    assert client.get(PAGE_PATH, {"Cookie": "a" * MAX_HEADER_BYTES}).status == 431


def test_the_limit_on_buffered_bytes_applies_to_each_request(client):
    with closing(HTTPConnection(LOOPBACK, client.port, timeout=60)) as connection:
        for _ in range(6):
            connection.request("GET", "/health", headers={"Cookie": "a" * (MAX_HEADER_BYTES // 2)})
            assert json.load(connection.getresponse())["status"] == "ok"
        connection.send(b"GET /".ljust(MAX_URL_BYTES + MAX_HEADER_BYTES + 1, b"a"))
        assert connection.sock.recv(1) == b""


def test_the_snippet_escapes_every_value_and_says_that_its_quotes_are_a_selection(reader):
    markup = "</blockquote><script>alert(1)</script>\"'&"
    page = reader.get_page(CLEAN_HOTEL) | {"item_id": markup, "title": markup, "summary": markup}
    key_point = {"polarity": "negative", "label": markup, "review_count": 1}
    highlight = page["highlights"][0]
    quotes = [highlight["quotes"][0] | {"text": markup, "date": "2024-05-06"}]
    page["highlights"] = [highlight | {"topic": markup, "quotes": quotes, "key_points": [key_point]}]
    page["other_key_points"] = [key_point]
    section = ElementTree.fromstring(render_snippet(page))
    assert section.find(".//script") is None
    assert [element.text for element in section.iter() if element.tag in ("blockquote", "bdi")] == [markup] * 4
    assert section.get("aria-label") == f"What reviewers say about {markup}"
    assert "".join(section.find(".//figcaption").itertext()) == "Praise, from a review rated 5, 2024-05-06"
    assert f"selection from {page['reviews']} reviews" in "".join(section.itertext())


def test_the_openapi_page_and_the_preview_load_only_this_servers_files(client):
    for path in ("/docs", "/"):
        links = re.findall(r'(?:src|href)="([^"]*)"', client.get(path).text)
        assert len(links) >= 3
        assert not any("//" in link for link in links)
        assert {client.get(f"/{link.lstrip('./')}", method="HEAD").status for link in links[:5]} == {200}
    assert set(client.get("/openapi.json").value["paths"]) == {
        "/items/{item_id}",
        "/items/{item_id}/snippet.html",
        "/items/{item_id}/similar",
        "/users/{user_id}/recommendations",
        "/recommendations",
        "/health",
    }


def test_a_loopback_server_refuses_a_foreign_host_name_and_proxied_requests_about_users(client):
    for host in ("localhost:8000", "127.0.0.1", "[::1]:8000"):
        assert client.get(USER_PATH, {"Host": host}).status == 200
    for host in ("rebound.invalid:8000", "localhost.rebound.invalid", "127.0.0.1.rebound.invalid"):
        assert {client.get(path, {"Host": host}).status for path in (USER_PATH, PAGE_PATH)} == {400}
    assert client.get(USER_PATH, {"X-Forwarded-For": "192.0.2.1"}).status == 403
    assert "Access-Control-Allow-Origin" not in client.get(USER_PATH, {"Origin": "http://other.invalid"}).headers


@pytest.mark.parametrize("settings", [{"host": "0.0.0.0"}, {"host": ""}, {"allowed_hosts": ["Shop.invalid"]}])
def test_beyond_loopback_without_a_token_only_pages_are_served(shop, settings):
    with run_app(shop.root, **settings) as client:
        assert client.get(PAGE_PATH, {"Host": "shop.invalid"}).status == 200
        assert client.get(USER_PATH, {"Host": "shop.invalid", "Authorization": "Bearer x"}).status == 403
        if "host" in settings:
            assert client.get(USER_PATH, {"Host": "localhost"}).status == 403


@pytest.mark.parametrize("host", ["0.0.0.0", LOOPBACK])
def test_a_configured_token_is_required_for_a_user(shop, host):
    with run_app(shop.root, host=host, token=TOKEN) as client:
        assert client.get(USER_PATH).status == 401
        for header in ("Bearer", f"Bearer {TOKEN}x", "Bearer é", f"Basic {TOKEN}"):
            assert client.get(USER_PATH, {"Authorization": header}).status == 401
        assert client.get(USER_PATH, {"Authorization": f"Bearer {TOKEN}"}).status == 200
        assert client.get(BASKET_PATH).status == 200


def test_publishes_and_gc_under_load_fail_no_request_and_mix_no_releases(shop_copy, whyrec, fast_polling):
    publish_numbered_release(shop_copy)
    is_finished = Event()

    def send_requests(path):
        replies = [client.get(path)]
        while not is_finished.wait(0.03):
            replies.append(client.get(path))
        return replies

    with run_app(shop_copy.root) as client, ThreadPoolExecutor() as pool:
        futures = [pool.submit(send_requests, path) for path in (PAGE_PATH, USER_PATH, f"{PAGE_PATH}/similar")]
        try:
            for _ in range(3):
                publish_changed_table(shop_copy, "recommendations", lambda rows: rows)
                number = publish_numbered_release(shop_copy)
                whyrec("gc", shop_copy.root, "--keep", 1, "--grace-hours", 0, "--yes")
            client.wait_for_health(release=number)
        finally:
            is_finished.set()
        page_replies, *other_replies = (future.result() for future in futures)
    assert {reply.status for replies in (page_replies, *other_replies) for reply in replies} == {200}
    for reply in page_replies:  # each even release has its own summaries, and the next one keeps them
        assert int(reply.value["summary"]) == int(reply.headers["Whyrec-Release"]) // 2 * 2
    assert len({reply.headers["ETag"] for reply in page_replies}) > 1


def test_a_request_for_a_deleted_release_switches_without_waiting_for_a_poll(shop_copy, whyrec, monkeypatch):
    monkeypatch.setattr(following, "POLL_SECONDS", 3600)
    with run_app(shop_copy.root) as client:
        etag = client.get(PAGE_PATH).headers["ETag"]
        publish_changed_table(shop_copy, "recommendations", lambda rows: rows.with_columns(score=7.0))
        whyrec("gc", shop_copy.root, "--keep", 1, "--grace-hours", 0, "--yes")
        reply = client.get(USER_PATH)
        assert (reply.headers["Whyrec-Release"], reply.value[0]["score"]) == ("2", 7)
        assert client.get(PAGE_PATH, {"If-None-Match": etag}).status == 304  # the page is unchanged


def test_a_rollback_a_pull_and_an_erasure_are_followed(shop_copy, whyrec, fast_polling):
    with run_app(shop_copy.root) as client:
        original_text = client.get(PAGE_PATH).text
        client.wait_for_health(release=publish_numbered_release(shop_copy))
        assert client.get(PAGE_PATH).text != original_text
        whyrec("rollback", shop_copy.root)
        client.wait_for_health(release=3)
        assert client.get(PAGE_PATH).text == original_text

        assert "spotless" in original_text
        record_exclusions(shop_copy, Exclude(words=("spotless",)))
        wait_until(lambda: "spotless" not in client.get(PAGE_PATH).text, lambda: "The pulled word is served.")
        assert '"because_text":"' in client.get(USER_PATH).text
        record_exclusions(shop_copy, Exclude(users=("guest-01",)))
        wait_until(lambda: '"because_text":"' not in client.get(USER_PATH).text, lambda: "Erased text is served.")


def test_a_damaged_release_leaves_the_last_good_one_in_service(shop_copy, fast_polling):
    with run_app(shop_copy.root) as client:
        shop_copy.get_release_directory(2).mkdir()
        (shop_copy.get_release_directory(2) / RELEASE_FILE).write_text("{")
        client.wait_for_health(status="stale", release=1)
        assert client.get(PAGE_PATH).status == 200
        shutil.rmtree(shop_copy.get_release_directory(2))
        client.wait_for_health(status="ok", release=1)


@pytest.mark.parametrize("archive_name", ["format_1.tar.xz", "format_1_v0_2.tar.xz"])
def test_a_release_of_a_previous_version_is_served_and_a_missing_table_is_named(tmp_path, archive_name):
    with tarfile.open(ROOT / "tests" / "data" / archive_name) as archive:
        archive.extractall(tmp_path, filter="tar")
    with run_app(tmp_path / "out") as client:
        assert schemas.Page.model_validate_json(client.get("/items/hotel-01").text).highlights
        assert "<blockquote>" in client.get("/items/hotel-01/snippet.html").text
        assert len(client.get("/users/guest-001/recommendations").value) == 10
        for path in ("/items/hotel-01/similar", "/recommendations?item_id=hotel-01"):
            reply = client.get(path)
            assert reply.status == 404
            assert "--from recommend" in reply.value["error"]


@pytest.mark.slow
def test_the_command_follows_a_bucket_with_two_workers(shop_copy, reader, tmp_path):
    port = find_free_port()
    with serve_s3(tmp_path) as endpoint:
        environment = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_EC2_METADATA_DISABLED": "true",
            "WHYREC_TOKEN": TOKEN,
        }
        command = ("whyrec", "serve", "s3://out", "--port", port, "--workers", 2)
        log = tmp_path / "server.log"
        with start_process(command, port, log, **environment):
            wait_until(lambda: log.read_text().count("startup complete") == 2, log.read_text)
            client = Client(port)
            assert client.get(BASKET_PATH).value == stringify_ids(reader.recommend_for_items(HOTELS[2:3]))
            assert client.get(USER_PATH).status == 401
            assert '"because_text":"' in client.get(USER_PATH, {"Authorization": f"Bearer {TOKEN}"}).text
            publish_numbered_release(shop_copy)
            wait_until(lambda: log.read_text().count("Serving release 2") == 2, log.read_text)
            assert client.get(PAGE_PATH).value["summary"] == "2"
    assert f"http://{LOOPBACK}:{port}" in log.read_text()
    assert "guest-01" not in log.read_text()


def test_the_command_names_what_it_lacks(shop, whyrec, tmp_path, monkeypatch):
    with pytest.raises(UserError, match="Nothing has been published"):
        whyrec("serve", tmp_path)
    monkeypatch.setenv("WHYREC_TOKEN", "short")
    with pytest.raises(UserError, match="WHYREC_TOKEN must have at least 16"):
        whyrec("serve", shop.root)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(UserError, match=r"pip install '\.\[serve\]'"):
        whyrec("serve", shop.root)
