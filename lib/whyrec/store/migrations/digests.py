"""Replace unkeyed digests in place. Each step is idempotent, so a killed migration is finished by the next job.

Versions 0.1 and 0.2 stored an erased user as an unkeyed digest: in manifests, in `erasures` and (0.2) in `exclusions/`.
"""

from functools import partial
from typing import Any

import polars as pl

from whyrec.io import filesystem
from whyrec.schema.tables import ERASURES
from whyrec.store.digest_key import get_key_path, open_key
from whyrec.store.inventory import list_results, map_existing
from whyrec.store.output import write_part
from whyrec.store.releases import Store
from whyrec.store.results import MANIFEST_FILE, Result
from whyrec.store.runs import Run
from whyrec.util.digests import DigestKey

_UNKEYED_LENGTH = 16


def upgrade_exclusions_record(record: dict[str, Any]) -> dict[str, Any]:
    """Return a `record` of version 0.2 in the current layout, with its digests still unkeyed."""
    if "erased" not in record:
        return record
    return {
        "is_migrated": False,
        "erasures": {digest: {"user_digest": digest} for digest in record["erased"]},
        "pulls": [(kind, entry, {}) for kind, entry in record["pulled"]],
    }


def find_manifest_erasures(store: Store) -> set[str]:
    """Return the erased users of a store without `exclusions/`, where version 0.1 listed them in manifests only."""
    results = [*store.read_latest_release().results.values()]
    results += [result for run in Run.list_all(store) if run.is_waiting for result in run.open_results().values()]
    return {digest for result in results for digest in result.manifest.forgotten}


def build_exclusions_record(store: Store, digests: set[str]) -> dict[str, Any]:
    """Return a first record for the `digests` of manifests. Without the key, a keyed digest can match nobody."""
    usable_digests = [digest for digest in digests if _is_unkeyed(digest) or get_key_path(store).exists()]
    return upgrade_exclusions_record({"erased": usable_digests, "pulled": []})


def migrate_user_digests(store: Store, digests: set[str]) -> set[str]:
    """Replace the unkeyed digests in every stored result, and return the keyed form of `digests`."""
    if not digests and not any(map(_has_unkeyed_digests, list_results(store, "ingest"))):
        return digests
    key = open_key(store, None)
    results = filter(_has_unkeyed_digests, list_results(store))
    # The results of ingest go last, because they are what the test above reads.
    map_existing(partial(_migrate_result, key), sorted(results, key=lambda result: result.manifest.stage == "ingest"))
    return {_convert_digest(key, digest) for digest in digests}


def _is_unkeyed(digest: str) -> bool:
    return len(digest) == _UNKEYED_LENGTH


def _has_unkeyed_digests(result: Result) -> bool:
    return any(map(_is_unkeyed, result.manifest.forgotten))


def _convert_digest(key: DigestKey, digest: str) -> str:
    return key.wrap_user_digest(digest) if _is_unkeyed(digest) else digest


def _migrate_result(key: DigestKey, result: Result) -> None:
    for part in result.tables["erasures"].parts if "erasures" in result.tables else ():
        rows = filesystem.read_parquet(part)
        digests = pl.Series([_convert_digest(key, digest) for digest in rows["digest"]], dtype=pl.String)
        write_part(rows.with_columns(digest=digests), part, ERASURES)
    erased_digests = sorted(_convert_digest(key, digest) for digest in result.manifest.forgotten)
    manifest = result.manifest.model_copy(update={"forgotten": erased_digests})
    filesystem.write_text(result.directory / MANIFEST_FILE, manifest.model_dump_json(indent=2))
