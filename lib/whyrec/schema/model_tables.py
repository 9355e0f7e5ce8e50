"""The tables for training and evaluating PETER."""

import polars as pl

from whyrec.schema.columns import ITEM_ID, POLARITY, RATING, SENTENCE_ID, USER_ID
from whyrec.schema.types import Column, Table

_EXAMPLE_ID = Column("example_id", pl.Int64, "The `review_id`; for an imported example, a hash of its content.")
_FEATURE = Column("feature", pl.String, "The aspect's last word, as written in the sentence.")
_NUMBER = Column("number", pl.Int32, "The index used in `example_tokens`, from 1.")

EXAMPLES = Table(
    "examples",
    "At most one row for each review: a clause with an opinion about a feature.",
    (
        USER_ID,
        ITEM_ID,
        RATING,
        _FEATURE,
        Column("opinion", pl.String, "The last opinion word; for a neutral example, the nearest adjective."),
        Column("sentence", pl.String, "The clause's words, lower-case, with single spaces."),
        Column("split", pl.String, "The review's split, unless `examples.split` or `examples.cover` changes it."),
        _EXAMPLE_ID,
        SENTENCE_ID,
        POLARITY,
    ),
)
VOCABULARY = Table(
    "vocabulary",
    "The four special tokens, then up to 200,000 words of the examples. Training selects a subset.",
    (
        Column("word_id", pl.Int32, "The token id used in `example_tokens`."),
        Column("word", pl.String, "The word in lower case."),
        Column("count", pl.Int64, "The number of occurrences in all splits, in sentences and as a feature."),
        Column("train_count", pl.Int64, "The number of occurrences in the training split."),
        Column("train_feature", pl.Boolean, "Whether it is a training example's feature."),
    ),
)
USER_IDS = Table(
    "user_ids",
    "The users with a training example, limited to the 5 million with the most examples.",
    (_NUMBER, USER_ID),
)
ITEM_IDS = Table(
    "item_ids", "The items with a training example, with the same limit as `user_ids`.", (_NUMBER, ITEM_ID)
)
EXAMPLE_TOKENS = Table(
    "example_tokens",
    "`examples`, encoded as integer ids.",
    (
        _EXAMPLE_ID,
        Column("user", pl.Int32, "The `number` in `user_ids`, or 0."),
        Column("item", pl.Int32, "The `number` in `item_ids`, or 0."),
        Column("rating", pl.Float32, "The rating, on the input's scale."),
        Column("feature", pl.Int32, "The feature's `word_id`."),
        Column("tokens", pl.List(pl.Int32), "The `word_id` of each word, untruncated and without special tokens."),
        Column("split", pl.String, "As in `examples`."),
    ),
    omits_arrow_metadata=True,
)
TRAINING_CURVE = Table(
    "training_curve",
    "One row for each validation during training.",
    (
        Column("step", pl.Int64, "The number of completed steps."),
        Column("epoch", pl.Float64, "The number of completed epochs."),
        Column("seconds", pl.Float64, "The elapsed training time."),
        Column("learning_rate", pl.Float64, "The learning rate of the last step."),
        Column("train_perplexity", pl.Float64, "The training perplexity since the previous validation, with dropout."),
        Column("validation_perplexity", pl.Float64, "The perplexity on up to 3,000 validation examples."),
        Column("validation_rmse", pl.Float64, "The RMSE of unclipped ratings on the same examples."),
    ),
)
_SYSTEM = Column("system", pl.String, "`peter`, `quote` (the quote selector), their variants, a ranker, or a baseline.")
PREDICTIONS = Table(
    "predictions",
    "One row for each system and test example. A column is null if the system does not predict it.",
    (
        _SYSTEM,
        USER_ID,
        ITEM_ID,
        _FEATURE,
        Column("reference", pl.String, "The example's sentence, truncated to `train.words`."),
        Column("generated", pl.String, "The system's sentence. PETER's is generated, and may be untrue."),
        RATING,
        Column("predicted_rating", pl.Float64, "The predicted rating, clipped to the range of the training ratings."),
        Column("context", pl.String, "The 15 most probable words of PETER's context head."),
        _EXAMPLE_ID,
    ),
)
METRICS = Table(
    "metrics",
    "One row for each system, split and metric.",
    (
        _SYSTEM,
        Column("split", pl.String, "`test`, or `validation` for perplexity."),
        Column("metric", pl.String, "The metric's name, as defined in the methods page."),
        Column("value", pl.Float64, "The metric's value. BLEU, ROUGE and the metrics at 10 are percentages."),
    ),
)
MIX = Table(
    "mix",
    "The weights of the quote selector's signals, fitted on the validation examples.",
    (
        Column("with_model", pl.Boolean, "Always false, because no signal comes from PETER."),
        Column("signal", pl.String, "The signal's name, as in the recommendations page."),
        Column("weight", pl.Float64, "The non-negative weight."),
    ),
)

TRAINING_TABLES = ("example_tokens", "vocabulary", "user_ids", "item_ids")  # the tables that training reads
