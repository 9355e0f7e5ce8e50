"""`whyrec erase` recomputes a waiting run's results from that run's base release, which may be old."""

from tests import fakes
from tests.pipeline.test_erasure import Shop


def test_examples_that_were_recomputed_from_an_old_base_do_not_replace_newer_ones(tmp_path, monkeypatch, capsys):
    fakes.install_fake_stages(monkeypatch)
    shop = Shop(tmp_path, capsys)
    reviews = [("ann", "inn", "First.", None)]
    shop.run(reviews)
    shop.run([*reviews, ("bob", "inn", "Second.", None)], "--no-publish")
    shop.call("run", "--from", "justify", "--to", "justify")  # publishes the waiting stages before `examples`
    shop.call("erase", "--user", "ann")
    shop.call("run", "--from", "recommend")
    assert "Second." in shop.read("examples")["sentence"]
