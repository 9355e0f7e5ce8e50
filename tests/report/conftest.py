import shutil

import pytest

from tests.report.shop import build_shop
from tests.store.servers import serve_s3
from tests.store.test_remote_stores import aws_config  # noqa: F401
from whyrec.io import filesystem


@pytest.fixture(scope="session")
def shop(pipeline, tmp_path_factory):
    """The tables of `tests.report.shop`. No test may change them."""
    return build_shop(pipeline, tmp_path_factory.mktemp("shop"), "justify")


@pytest.fixture
def shop_copy(shop, tmp_path):
    """The output directory of a copy of `shop`, without its report."""
    output_directory = shutil.copytree(shop.out, tmp_path / "out", symlinks=True)
    (output_directory / "current" / "report.html").unlink()
    return output_directory


@pytest.fixture
def s3_report_url(request, shop_copy, whyrec, tmp_path, monkeypatch):
    """Yield the URL of the report that `whyrec report` writes for a copy of `shop` on an S3 server."""
    request.getfixturevalue("aws_config")
    shutil.copytree(shop_copy / "whyrec-store", tmp_path / "shop" / "out" / "whyrec-store", symlinks=True)
    with serve_s3(tmp_path) as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        yield filesystem.build_browser_url(filesystem.resolve_path(whyrec("report", "s3://shop/out").out.strip()))
