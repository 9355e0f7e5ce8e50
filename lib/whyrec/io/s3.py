"""Make Polars' own S3 client, which is faster, follow the configuration that s3fs has resolved."""

import os
import re
from typing import Any

_AWS_ENDPOINT = re.compile(r"https://s3([.-][a-z0-9-]+)?\.amazonaws\.com")


def get_polars_options(s3: Any) -> dict[str, str] | None:
    """Return the `storage_options` that match the `S3FileSystem` `s3`, or None if Polars must read through `s3`.

    Both take credentials from botocore. Polars has no option for a CA bundle, and does not see fsspec's own settings.
    """
    client = s3.connect().meta
    has_ca_bundle = s3.session.get_config_variable("ca_bundle") or "REQUESTS_CA_BUNDLE" in os.environ
    if has_ca_bundle or client.config.s3 or s3.storage_options.keys() - {"use_listings_cache"}:
        return None
    if _AWS_ENDPOINT.fullmatch(client.endpoint_url):  # Polars then finds the bucket's region itself
        return {}
    return {"aws_endpoint_url": client.endpoint_url, "aws_region": client.region_name or "us-east-1"}
