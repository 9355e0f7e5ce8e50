"""`gc` on a disk with no free space, and beside a reader."""

import errno
import os
from datetime import timedelta

import pytest

from tests import fakes
from tests.pipeline.test_releases import Shop
from whyrec.store.garbage import delete_garbage, find_garbage
from whyrec.store.releases import Store


def raise_disk_full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def fill_disk(monkeypatch, store, is_freed_by_deletion):
    """Make every atomic write fail, always or until a result has been deleted."""
    result_count = len(list(store.results_directory.iterdir()))

    def replace_if_space(source, target, replace=os.replace):
        has_space = is_freed_by_deletion and len(list(store.results_directory.iterdir())) < result_count
        return replace(source, target) if has_space else raise_disk_full()

    monkeypatch.setattr(os, "replace", replace_if_space)


@pytest.mark.parametrize(("is_freed_by_deletion", "expected_releases"), [(True, [3]), (False, [2, 3])])
def test_gc_deletes_before_it_writes_and_keeps_what_readers_see(
    tmp_path, capsys, monkeypatch, is_freed_by_deletion, expected_releases
):
    fakes.install_fake_stages(monkeypatch)
    shop = Shop(tmp_path, capsys)
    shop.run_day(2)
    with monkeypatch.context() as patch:  # the disk fills before release 3 is shown
        patch.setattr(Store, "expose_latest_release", raise_disk_full)
        with pytest.raises(OSError, match="No space"):
            shop.run_day(3)
    first_results = [result.directory for result in shop.store.read_release(1).results.values()]
    fill_disk(monkeypatch, shop.store, is_freed_by_deletion)
    deleted = delete_garbage(shop.store, find_garbage(shop.store, 1, timedelta(0)), timedelta(0))
    assert set(first_results) <= set(deleted)
    assert not any(path.exists() for path in deleted)
    assert shop.store.list_release_numbers() == expected_releases
    assert shop.day == expected_releases[0]


def test_a_table_vanishes_before_any_of_its_parts_is_deleted(tmp_path, capsys, monkeypatch):
    fakes.install_fake_stages(monkeypatch)
    shop = Shop(tmp_path, capsys)
    table_directory = shop.store.read_latest_release().get_table("reviews").directory
    (part,) = table_directory.iterdir()
    shop.run_day(2)
    observations = []

    def observe_unlink(path, unlink=os.unlink, **options):
        if str(path).endswith(part.name):
            observations.append(table_directory.exists())
        unlink(path, **options)

    monkeypatch.setattr(os, "unlink", observe_unlink)
    shop("gc", "--keep", 1, "--yes")
    assert set(observations) == {False}
