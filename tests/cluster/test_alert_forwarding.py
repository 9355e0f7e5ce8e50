"""The nightly DAG's task `alerts`, in a real Airflow, with a webhook on loopback."""

import json
import threading
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.conftest import ROOT, run_command


class WebhookHandler(BaseHTTPRequestHandler):
    """Records each body, and fails the first request."""

    def do_POST(self):
        self.server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(HTTPStatus.OK if len(self.server.bodies) > 1 else HTTPStatus.BAD_GATEWAY)
        self.end_headers()


@pytest.fixture
def webhook():
    with HTTPServer(("127.0.0.1", 0), WebhookHandler) as server:
        server.bodies = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_alert_is_posted_until_the_webhook_accepts_it_and_is_escaped(pipeline, webhook, tmp_path):
    texts = ["The pool is beautiful."] * 30 + ["The pool is dirty."] * 20
    start = datetime(2024, 1, 1, tzinfo=UTC)
    reviews = [
        {"user": f"u{day}", "item": "<!channel> Inn", "text": text, "time": (start + timedelta(days=day)).isoformat()}
        for day, text in enumerate(texts)
    ]
    parameters = json.dumps({"out": str(pipeline(reviews, to="analyse").out)})
    request_counts = []
    for _ in range(3):
        log = run_command(
            *(ROOT / "scripts" / "airflow.sh", "tasks", "test", "whyrec_nightly", "alerts", "-t", parameters),
            AIRFLOW_HOME=tmp_path / "home",
            WHYREC_ALERT_WEBHOOK=f"http://127.0.0.1:{webhook.server_port}/secret-token",
        )
        assert "secret-token" not in log.stdout + log.stderr
        request_counts.append(len(webhook.bodies))
    assert request_counts == [1, 2, 2], log.stdout + log.stderr
    (alert,) = webhook.bodies[-1]["alerts"]
    assert alert["item_id"] == "<!channel> Inn"
    assert webhook.bodies[-1]["text"].startswith("&lt;!channel&gt; Inn: ")
