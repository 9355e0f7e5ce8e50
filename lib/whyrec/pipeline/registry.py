"""Declare the stages, in execution order. A stage's settings are the config section of the same name."""

import difflib
from dataclasses import dataclass

from whyrec.schema.model_tables import TRAINING_TABLES
from whyrec.util.errors import UserError


@dataclass(frozen=True)
class Redaction:
    """How a stage's result is copied without excluded data, in place of being recomputed."""

    description: str  # for the log; `{root}` is the store's directory
    dropped_tables: tuple[str, ...] = ()
    rewritten_files: tuple[str, ...] = ()  # not copied, because `rewrite_function` writes them
    rewrite_function: str | None = None  # takes the source and target directories, the erasure filter and all tables


@dataclass(frozen=True)
class Stage:
    """A stage's declaration. Functions are named, not imported, so a fully reused run loads neither Spark nor Numba."""

    name: str
    inputs: tuple[str, ...]  # tables, which `function` takes as arguments of the same names
    outputs: tuple[str, ...]
    function: str
    optional_inputs: tuple[str, ...] = ()  # tables that it reads if they exist, even if they are stale
    previous_outputs: tuple[str, ...] = ()  # its tables in the previous release, which it takes as further inputs
    applies_erasures: bool = False  # if so, `function` also takes `erased`: the users to exclude
    applies_pulls: bool = False  # if so, `function` also takes `exclude`: the pulled quotes
    needs_train_extra: bool = False
    reads_files: bool = False  # if so, `function` takes the run's input files
    rewrites_previous_result: bool = False  # if so, its `inputs` are its own outputs, and are not recorded as lineage
    imported_table: str | None = None  # the output whose rows `function` takes as `rows`
    starts_spark_early: bool = True  # whether Spark starts in the background while the stage's modules load
    repairs_inputs: bool = True  # whether a run repairs the results of the preceding stages first
    recommended_item_columns: tuple[tuple[str, str], ...] = ()  # (table, column): must list no unavailable item
    validate_function: str | None = None  # takes the settings before a run starts, and raises `UserError`
    prepare_function: str | None = None  # takes the settings and the Spark session, before a run's first stage
    redaction: Redaction | None = None  # without one, a repair recomputes the result

    @property
    def holds_quotes(self) -> bool:
        return self.applies_pulls or "predictions" in self.outputs

    @property
    def produces_model(self) -> bool:
        return "model" in self.outputs


_INGESTED_TABLES = ("reviews", "items", "rejects")
INGEST = Stage(
    "ingest",
    (),
    (*_INGESTED_TABLES, "events", "erasures"),
    "whyrec.stages.ingest.stage:ingest",
    applies_erasures=True,
    reads_files=True,
)
EXAMPLES = Stage(
    "examples",
    ("sentences", "mentions"),
    ("examples", *TRAINING_TABLES),
    "whyrec.stages.examples.stage:examples",
    applies_pulls=True,
)
TRAIN = Stage(
    "train",
    TRAINING_TABLES,
    ("model", "training_curve"),
    "whyrec.stages.train.stage:train",
    needs_train_extra=True,
    starts_spark_early=False,
    prepare_function="whyrec.stages.train.preparation:prepare_spark",
    redaction=Redaction(
        "copied without their id and the words that only they used",
        rewritten_files=("users.parquet", "words.parquet"),
        rewrite_function="whyrec.stages.train.redaction:redact_model",
    ),
)
EVALUATE = Stage(
    "evaluate",
    ("model", "examples", *TRAINING_TABLES),
    ("predictions", "metrics", "mix"),
    "whyrec.stages.evaluate.stage:evaluate",
    optional_inputs=("reviews", "items", "mentions", "explanations", "explanation_members"),
    needs_train_extra=True,
    repairs_inputs=False,  # it needs exactly the examples that its model was trained on
    redaction=Redaction(
        "copied without `predictions`, which come back with the next training: whyrec run --out {root} --from train",
        dropped_tables=("predictions",),
    ),
)
STAGES = (
    INGEST,
    Stage(
        "annotate",
        ("reviews",),
        ("sentences",),
        "whyrec.stages.annotate.stage:annotate",
        validate_function="whyrec.stages.annotate.validation:validate_settings",
    ),
    Stage(
        "group",
        ("sentences",),
        ("explanations", "explanation_members"),
        "whyrec.stages.group.stage:group",
        applies_pulls=True,
    ),
    Stage(
        "aspects",
        ("sentences", "items"),
        ("aspects", "topics", "mentions", "item_aspects"),
        "whyrec.stages.aspects.stage:extract_aspects",
        previous_outputs=("topics",),
    ),
    Stage(
        "key_points",
        ("reviews", "sentences", "mentions", "items"),
        ("key_points",),
        "whyrec.stages.key_points.stage:find_key_points",
        previous_outputs=("key_points",),
        applies_pulls=True,
    ),
    Stage(
        "analyse",
        ("reviews", "mentions", "items"),
        (
            "opinion_trends",
            "topic_comparisons",
            "rising_complaints",
            "alert_coverage",
            "complaint_costs",
            "level_topics",
            "level_trends",
            "level_key_points",
        ),
        "whyrec.stages.analyse.stage:analyse",
        optional_inputs=("key_points",),
    ),
    Stage(
        "justify",
        ("reviews", "sentences", "mentions", "item_aspects", "items"),
        ("quotes", "highlights", "page_key_points", "page_counts", "justifications", "candidates", "tastes"),
        "whyrec.stages.justify.stage:build_item_pages",
        optional_inputs=("explanation_members", "topics", "key_points"),
        previous_outputs=("highlights", "justifications", "page_counts"),
        applies_pulls=True,
    ),
    EXAMPLES,
    TRAIN,
    EVALUATE,
    Stage(
        "recommend",
        ("reviews", "sentences", "mentions", "items", "candidates", "tastes"),
        (
            "recommendations",
            "popular_items",
            "exhausted_users",
            "similar_items",
            "ranker_items",
            "ranker_neighbours",
            "ranker_histories",
            "user_praise",
        ),
        "whyrec.stages.recommend.stage:recommend",
        optional_inputs=("events", "model", "mix", "highlights", "quotes", "aspects"),
        applies_pulls=True,
        recommended_item_columns=(
            ("popular_items", "item_id"),
            ("recommendations", "item_id"),
            ("similar_items", "similar_item_id"),
        ),
    ),
)
ERASE = Stage(
    "ingest",
    _INGESTED_TABLES,
    INGEST.outputs,
    "whyrec.stages.ingest.stage:erase_users",
    optional_inputs=("events", "erasures"),
    applies_erasures=True,
    rewrites_previous_result=True,
)
IMPORT = Stage(
    "examples",
    (),
    ("examples", *TRAINING_TABLES),
    "whyrec.stages.examples.stage:imported_examples",
    applies_erasures=True,
    applies_pulls=True,
    imported_table="examples",
)
# By stage name: the variant that recomputes a result that came from outside the store, and so has no input tables.
REPAIR_VARIANTS = {variant.name: variant for variant in (ERASE, IMPORT)}
STAGE_NAMES = [stage.name for stage in STAGES]


def select_stages(first: str | None, last: str | None) -> tuple[Stage, ...]:
    """Return the stages from `first` to `last`, inclusive. None leaves that end of the range open."""
    for name in (first, last):
        if name and name not in STAGE_NAMES:
            (closest_name,) = difflib.get_close_matches(name, STAGE_NAMES, n=1, cutoff=0)
            raise UserError(
                f"There is no stage {name}. Did you mean {closest_name}? The stages are {', '.join(STAGE_NAMES)}."
            )
    first_index = STAGE_NAMES.index(first or STAGE_NAMES[0])
    last_index = STAGE_NAMES.index(last or STAGE_NAMES[-1])
    if first_index <= last_index:
        return STAGES[first_index : last_index + 1]
    raise UserError(f"{first} comes after {last}. The stages are {', '.join(STAGE_NAMES)}.")
