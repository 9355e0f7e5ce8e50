"""Find the input files and column roles that the latest release had and a new run lacks."""

import polars as pl

from whyrec.store.results import InputSummary, Manifest, Result

MIN_ROW_COUNT = 10  # a difference of fewer rows is ordinary, even where it is a large share of a small table
_COLUMN_SETTINGS = {"reviews": "columns", "events": "event_columns", "catalogue": "item_columns"}
_INPUT_OPTIONS = {"events": "--events", "catalogue": "--items"}
_KEY_ROLES = ("user", "rating", "time")  # erasures, deduplication and trends depend on them in every file
# Files vary in size, so a loss of this share of the expected rows already shows that a file's reviews are gone.
_MIN_SHARE_OF_EXPECTED_LOSS = 0.25
_MAX_SAMPLE_SIZE = 1_000_000  # review ids, which bounds the driver's memory
_MAX_LISTED_FILES = 3


def find_lost_roles(previous: Manifest, current: Manifest) -> list[str]:
    """Describe each kind of input, and each column role, that `previous` had and `current` lacks."""
    failures = []
    for kind, section in _COLUMN_SETTINGS.items():
        previous_sources = _filter_sources(previous, kind)
        current_sources = _filter_sources(current, kind)
        if not previous_sources:
            continue
        if not current_sources:
            if kind in _INPUT_OPTIONS:
                row_count = sum(source.rows for source in previous_sources)
                failures.append(f"the {row_count:,} rows of {kind} are missing ({_INPUT_OPTIONS[kind]})")
            continue
        mapping = current.settings.get(section, {})
        previous_mapping = previous.settings.get(section, {})
        is_remapped = any(column and column != previous_mapping.get(role) for role, column in mapping.items())
        previous_columns = {role: column for source in previous_sources for role, column in source.columns.items()}
        for role, column in previous_columns.items():
            # "" turns a role off, and a new mapping may take the column of a minor role.
            if role == "item" or mapping.get(role) == "" or (is_remapped and role not in _KEY_ROLES):
                continue
            if source := _find_source_without_role(role, previous_sources, current_sources):
                failures.append(
                    f"{source.example} has no {role} column, which was {column!r} before (ingest.{section}.{role})"
                )
    return failures


def _filter_sources(manifest: Manifest, kind: str) -> list[InputSummary]:
    return [source for source in manifest.sources if source.kind == kind]


def _find_source_without_role(
    role: str, previous: list[InputSummary], current: list[InputSummary]
) -> InputSummary | None:
    lacking = [source for source in current if role not in source.columns]
    if len(lacking) == len(current):
        return lacking[0]
    if role in _KEY_ROLES and all(role in source.columns for source in previous):
        return next((source for source in lacking if source.rows >= MIN_ROW_COUNT), None)
    return None


def find_missing_files(previous: Result, current: Result) -> list[str]:
    """Describe the review files that are missing together with their reviews. Merged or renamed files lose none."""
    failure = _compare_file_names(previous, current) or _compare_file_counts(previous.manifest, current.manifest)
    return [f"{failure} (publish.allow_missing_files)"] if failure else []


def _compare_file_names(previous: Result, current: Result) -> str | None:
    previous_sizes = previous.manifest.input_files
    current_sizes = current.manifest.input_files
    missing = [name for name, size in previous_sizes.items() if current_sizes.get(name, 0) < size / 2]
    if len(missing) in (0, len(previous_sizes)):  # if all names are new, they show nothing
        return None
    expected_share = sum(previous_sizes[name] for name in missing) / sum(previous_sizes.values())
    lost_count = _count_lost_reviews(previous, current)
    if lost_count <= expected_share * _MIN_SHARE_OF_EXPECTED_LOSS * previous.manifest.tables["reviews"].rows:
        return None
    listed = ", ".join(missing[:_MAX_LISTED_FILES]) + (", ..." if len(missing) > _MAX_LISTED_FILES else "")
    return (
        f"{lost_count:,} reviews are gone with {len(missing):,} of the {len(previous_sizes):,} input files, "
        f"now missing or under half the size: {listed}"
    )


def _count_lost_reviews(previous: Result, current: Result) -> int:
    """Count the reviews of `previous` that `current` lacks. For a large table it is an estimate from a sample."""
    stride = 1 + previous.manifest.tables["reviews"].rows // _MAX_SAMPLE_SIZE
    previous_ids, current_ids = (
        result.tables["reviews"].scan().select("review_id").filter(pl.col("review_id") % stride == 0)
        for result in (previous, current)
    )
    lost_ids = previous_ids.join(current_ids, on="review_id", how="anti")
    return stride * lost_ids.select(pl.len()).collect(engine="streaming").item()


def _compare_file_counts(previous: Manifest, current: Manifest) -> str | None:
    previous_files, previous_rows = _count_review_files_and_rows(previous)
    current_files, current_rows = _count_review_files_and_rows(current)
    if not 0 < current_files < previous_files:
        return None
    if previous_rows - current_rows <= previous_rows / previous_files * _MIN_SHARE_OF_EXPECTED_LOSS:
        return None
    return (
        f"the input fell from {previous_rows:,} rows in {previous_files:,} files "
        f"to {current_rows:,} rows in {current_files:,}"
    )


def _count_review_files_and_rows(manifest: Manifest) -> tuple[int, int]:
    sources = _filter_sources(manifest, "reviews")
    return sum(source.files for source in sources), sum(source.rows for source in sources)
