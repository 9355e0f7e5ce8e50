import shutil

import pytest

from tests.serving.shop import build_store
from whyrec.store.releases import Store


@pytest.fixture(scope="session")
def shop(spark, tmp_path_factory):
    """The store of `tests.serving.shop`. No test may change it."""
    return build_store(tmp_path_factory.mktemp("shop"), "spark.partitions=2")


@pytest.fixture
def shop_copy(shop, tmp_path, untracked, unreported):
    return Store(shutil.copytree(shop.root, tmp_path / "out", symlinks=True))
