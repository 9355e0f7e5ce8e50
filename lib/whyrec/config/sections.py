"""The settings: one frozen section for each stage. Attribute docstrings become docs/settings.md."""

import codecs
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, field_validator, model_validator

from whyrec.config.corrections import Correction, reject_duplicate_targets

Fraction = Annotated[float, Field(ge=0, le=1)]
PositiveInt = Annotated[int, Field(ge=1)]
ContentId = Annotated[int, Field(ge=0, lt=2**63)]
Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def _is_sentence_id(text: str) -> bool:
    return text.isdecimal() and 10**13 <= int(text) < 2**63  # longer than a phone number


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    def get_spark_feature(self) -> str | None:
        """Return the setting, if any, that the embedded engine does not support."""
        return None

    def is_compatible_with(self, previous_settings: Mapping[str, Any]) -> bool:
        """Return whether a stage with these settings can update a result that was computed with `previous_settings`."""
        return self.model_dump(mode="json") == previous_settings


class Columns(Section):
    user: str | None = None
    """The column of user ids."""
    item: str | None = None
    """The column of item ids."""
    rating: str | None = None
    """The column of ratings."""
    title: str | None = None
    """The column of review titles."""
    text: str | None = None
    """The column of review bodies."""
    time: str | None = None
    """The column of dates or Unix timestamps."""
    pros: str | None = None
    """The column of pros, if the review form has a separate field for them."""
    cons: str | None = None
    """The column of cons, if the review form has a separate field for them."""
    item_title: str | None = None
    """The column of item titles, used for items that have no title in the catalogue."""
    moderation: str | None = None
    """The column that marks spam and unpublished reviews."""
    incentive: str | None = None
    """The column that marks incentivized reviews, such as `vine`."""
    reply: str | None = None
    """The column that marks a row as a reply: a parent id, a flag, or a type such as `reply`."""


class EventColumns(Section):
    user: str | None = None
    """The column of user ids in the event files."""
    item: str | None = None
    """The column of item ids in the event files."""
    kind: str | None = None
    """The column of event kinds, such as `purchase`."""
    weight: str | None = None
    """The column of event weights or quantities."""
    rating: str | None = None
    """The column of ratings in the event files."""
    time: str | None = None
    """The column of dates or Unix timestamps in the event files."""


class ItemColumns(Section):
    item: str | None = None
    """The column of item ids in the catalogue."""
    title: str | None = None
    """The column of item titles in the catalogue."""
    category: str | None = None
    """The column of categories in the catalogue."""
    available: str | None = None
    """The column of item availability in the catalogue."""


class Ingest(Section):
    columns: Columns = Columns()
    item_columns: ItemColumns = ItemColumns()
    event_columns: EventColumns = EventColumns()
    item_id: Phrase | None = Field(default=None, coerce_numbers_to_str=True)
    """The item id for a single-item file without an item column. `{file}` expands to the file name's stem."""
    keep: tuple[str, ...] = ()
    """Additional input columns to store in `reviews`, as strings."""
    levels: tuple[Phrase, ...] | None = None
    """Columns of the catalogue or of the reviews to store in `items` and roll up by. If unset, `brand` if it exists."""
    where: str | None = None
    """A SQL condition on the input columns, such as `verified = true`. Rows that fail it go to `rejects`."""
    deduplicate_texts: bool = True
    """Count a long text posted by several users once per item, and mark it `is_pasted`."""
    max_unreadable: Fraction = 0.05
    """The maximum fraction of unreadable rows. The run fails above it."""
    rating_scale: tuple[float, float] | None = None
    """The minimum and maximum rating. If unset, inferred for each file."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February. If unset, inferred from the file's unambiguous dates."""
    encoding: str | None = None
    """The encoding of text files. If unset, detected as UTF-8, UTF-16 or Windows-1252."""
    split_seed: PositiveInt = 1
    """The seed of the hash that assigns each review to a split."""

    @property
    def level_names(self) -> tuple[str, ...]:
        return ("brand",) if self.levels is None else self.levels

    @field_validator("rating_scale")
    @classmethod
    def _validate_rating_scale(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("the worst rating must come first and be less than the best")
        return scale

    @field_validator("encoding")
    @classmethod
    def _normalize_encoding(cls, encoding: str | None) -> str | None:
        try:
            return encoding and codecs.lookup(encoding).name
        except LookupError as error:
            raise ValueError(error) from None


class Annotate(Section):
    spacy_model: str | None = None
    """The name or directory of a spaCy model that replaces the bundled sentence splitter and tagger."""
    spark_nlp_pipeline: str | None = None
    """The directory of a Spark NLP `PipelineModel` that reads `text` and replaces the bundled splitter and tagger."""
    positive_above: Fraction = 0.36
    """The score threshold, from 0 to 1, for a `positive` sentence. Higher values trade recall for precision."""
    negative_above: Fraction = 0.45
    """The score threshold, from 0 to 1, for a `negative` sentence."""

    def get_spark_feature(self) -> str | None:
        return "annotate.spark_nlp_pipeline" if self.spark_nlp_pipeline else None


class Group(Section):
    compare: Literal["statements", "words"] = "statements"
    """`statements` compares content words and omits fragments; `words` compares clauses verbatim."""
    count: Literal["people", "copies"] = "people"
    """The unit of a group's size: distinct authors or occurrences."""
    min_size: PositiveInt = 6
    """The minimum size of a group."""
    shingle: PositiveInt = 2
    """The number of words in a shingle, which is also the minimum length of a clause."""
    threshold: float = Field(default=0.9, gt=0, le=1)
    """The Jaccard similarity threshold of LSH. 1 groups only equal shingle sets."""
    permutations: int = Field(default=128, ge=2, le=1024)
    """The length of a MinHash signature."""


class Aspects(Section):
    choose: Literal["traits", "nouns"] = "traits"
    """`traits` adds word pairs, and leaves out generic nouns and the item's own name; `nouns` takes every noun."""
    general_corpus: str | None = None
    """A file with a word and its count on each line, such as the BNC's. If unset, wordfreq's English."""
    min_relevance: float = 0
    """The relevance that an aspect must exceed."""
    min_reviewers: PositiveInt = 3
    """How many reviews must mention an aspect, in its category and (for `distinction`) of an item with over 20."""
    sample_reviews: PositiveInt = 50_000
    """About how many reviews of each category are read to choose its aspects. All are searched for mentions."""
    sentiment: Literal["clause", "sentence"] = "clause"
    """`clause`: the opinion model reads what is said of each aspect. `sentence`: it takes its sentence's polarity."""
    taxonomy: str | None = None
    """A TOML file with the shop's own topics, merges and bans."""
    score: Literal["distinction", "relevance"] = "distinction"
    """`distinction` ranks by praise that the item gets more than others do; `relevance` is the paper's formula."""
    top: PositiveInt | Literal["all"] = 10
    """The number of main aspects per item and polarity."""
    half_life_years: float = Field(default=2, gt=0)
    """For `distinction`: the half-life of a review's weight, measured from the item's latest review."""

    @field_validator("general_corpus", "taxonomy")
    @classmethod
    def _resolve_file_path(cls, path: str | None) -> str | None:
        if path and not Path(path).expanduser().is_file():
            raise ValueError("there is no such file")
        return path and str(Path(path).expanduser().resolve())


class KeyPoints(Section):
    min_reviews: int = Field(default=2, ge=2)
    """The minimum number of an item's reviews that must say a key point."""

    def is_compatible_with(self, previous_settings: Mapping[str, Any]) -> bool:
        """Return True, because no setting changes the meaning of an id or a label."""
        return True


class Analyse(Section):
    recent_reviews: PositiveInt = 100
    """The number of reviews in an item's standard recent period, capped at a third of its reviews."""
    recent_days: PositiveInt = 90
    """The length of a category's recent period, and of a burst. It ends at the latest review in the input."""
    false_alarms: Fraction = 0.05
    """The probability that a run reports any alert when nothing has changed, and the expected share of false alerts."""


class Justify(Section):
    topics: PositiveInt = 8
    """The maximum number of highlights per item."""
    words: PositiveInt = 100
    """The maximum number of words in a justification, and separately in its complaints."""
    filter: Literal["shop", "paper"] = "shop"
    """`paper` applies the four published rules; `shop` keeps the sentences suitable for a product page."""
    summary: Literal["consensus", "centroid", "random"] = "consensus"
    """`consensus` joins the quotes of the highlights; `centroid` is the paper's method, and `random` its baseline."""
    half_life_years: float = Field(default=4, gt=0)
    """The half-life of a sentence's `appeal`, measured from the item's latest review."""
    afresh: bool = False
    """Reselect all topics and quotes, ignoring the previous release."""
    pinned: tuple[ContentId, ...] = ()
    """The `sentence_id` of each sentence to show in full as the quote of its topic."""
    approved: tuple[ContentId, ...] = ()
    """The `sentence_id` of each row of `quotes` that an editor has approved."""
    approved_only: bool = False
    """Serve only approved or pinned quotes, and no key points."""
    corrections: Annotated[tuple[Correction, ...], AfterValidator(reject_duplicate_targets)] = ()
    """[Corrections](highlights.md#correcting-topics-and-key-points) by editors, of topics and key points."""

    def is_compatible_with(self, previous_settings: Mapping[str, Any]) -> bool:
        """Ignore the editorial settings, because a correction must not change the other quotes."""
        editorial_settings = {"afresh", "pinned", "approved", "approved_only", "corrections"}
        selection_settings = self.model_dump(mode="json", exclude=editorial_settings)
        return not self.afresh and selection_settings.items() <= previous_settings.items()


class Examples(Section):
    core: PositiveInt = 1
    """Keep only the k-core, in which every user and item has at least this many examples."""
    split: Literal["review", "time"] = "review"
    """`review` uses each review's split; `time` trains on the earliest 80% and tests on the latest 10%."""
    cover: bool = False
    """Move one example to the training split for each user and item that has no training example."""


class Train(Section):
    recipe: Literal["fast", "published"] = "fast"
    """`published`: post-norm, SGD with decay on plateaus. `fast`: pre-norm, tied weights, AdamW, rating biases."""
    feature: bool = False
    """Train PETER+, which also takes a feature word as input."""
    topics: bool = True
    """With the recipe `fast`, add the feature to most examples' input, so that generation can target a topic."""
    mask: Literal["peter", "left_to_right"] = "peter"
    """The attention mask. With `peter`, the user position can attend to the item position."""
    context_weight: float = Field(default=1, ge=0)
    """The weight of the context loss. The explanation loss has weight 1."""
    rating_weight: float = Field(default=0.1, ge=0)
    """The weight of the rating loss."""
    width: PositiveInt | None = None
    """The model dimension d; feed-forward layers have 4d. If unset, 128 on a CPU and 256 on a GPU."""
    layers: PositiveInt = 2
    """The number of Transformer layers."""
    heads: PositiveInt = 2
    """The number of attention heads."""
    dropout: float = Field(default=0.1, ge=0, le=0.9)
    """The dropout rate of the input, the attention weights, the feed-forward layers and both residuals."""
    words: PositiveInt = 15
    """The maximum sentence length in words. Longer sentences are truncated."""
    vocabulary: PositiveInt = 20_000
    """The vocabulary size. The most frequent words are kept."""
    vocabulary_from: Literal["train", "all"] = "train"
    """The splits in which word frequencies are counted."""
    ids: PositiveInt | None = None
    """The number of most frequent users, and of items, to embed. If unset, 250,000 on a CPU and all on a GPU."""
    learning_rate: float = Field(default=0.003, gt=0)
    """The peak learning rate."""
    batch: PositiveInt | None = None
    """The batch size, summed over all workers. If unset, 64 on a CPU and 512 on a GPU."""
    epochs: PositiveInt = 6
    """The maximum number of epochs. Training also stops at the fifth validation without an improvement."""
    max_steps: int | None = Field(default=None, ge=0)
    """The maximum number of steps; 0 is unlimited. If unset, 4,000 on a CPU and 200,000 on a GPU."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """The floating-point precision. `auto` is bf16 if the hardware supports it."""
    workers: PositiveInt = 1
    """The number of training processes, launched by Spark's TorchDistributor."""
    gpus: Literal[0, 1] = 0
    """1 requests a GPU per worker from Spark, and fails if a worker has none. 0 uses a GPU if one is available."""
    in_driver: bool | None = None
    """Whether a single worker trains in the driver process. If unset, true only for a local Spark master."""
    checkpoint_seconds: float = Field(default=60, ge=0)
    """The interval between the checkpoints from which an interrupted run resumes."""
    seed: int = Field(default=1, ge=0)
    """The seed for weight initialisation, example order and dropout."""

    @model_validator(mode="after")
    def _validate_head_count(self) -> "Train":
        if (self.width or 128) % (2 * self.heads):
            raise ValueError("width must be a multiple of twice the number of heads")
        return self

    def get_spark_feature(self) -> str | None:
        return f"train.workers={self.workers}" if self.workers > 1 else None


class Evaluate(Section):
    decoding: Literal["guarded", "greedy"] = "guarded"
    """`guarded` uses top-k sampling for the topic and each word, with no repeated bigram and no `<unk>`."""
    mask_unknown: bool = False
    """Replace out-of-vocabulary words in references with `<unk>`, as PETER's authors do."""
    max_rows: PositiveInt = 20_000
    """The maximum number of test examples to score, sampled by hash."""


class Recommend(Section):
    top: PositiveInt = 10
    """The number of items per user."""
    ranker: Literal["neighbours", "pagerank"] = "neighbours"
    """`neighbours` is the item-to-item model, which attributes each rank to a liked item; `pagerank` is Musto's."""
    popularity_power: float | None = Field(default=None, ge=0)
    """The popularity penalty: higher values recommend popular items less. If unset, tuned on the validation split."""
    topic_weight: float | None = Field(default=None, ge=0)
    """The weight of topic similarity between items. If unset, tuned on the validation split."""
    generate: int = Field(default=20_000, ge=0)
    """The approximate number of rows that also get a PETER sentence, which is 100 times slower than a quote."""
    check_generated: bool = True
    """Publish a generated sentence only if each of its opinions agrees with the item's highlights."""


class Gate(Section):
    text_tolerance: float = Field(default=0.15, ge=0)
    """The maximum relative decrease in a new model's FMR, BLEU-1 and ROUGE-1 from the champion's."""
    rating_tolerance: float = Field(default=0.02, ge=0)
    """The maximum relative increase in a new model's RMSE over the champion's."""
    min_usr: Fraction = 0.02
    """The minimum fraction of distinct sentences (USR)."""
    min_fcr: Fraction = 0.005
    """The minimum fraction of held-out features that the generated sentences cover (FCR)."""
    max_rows: PositiveInt = 5000
    """The maximum number of held-out examples on which both models are scored."""


class Publish(Section):
    max_rejected: Fraction = 0.25
    """The fraction of rejected rows above which an increase fails the check. Excludes duplicates and `ingest.where`."""
    max_shrink: Fraction | None = None
    """The maximum fraction that a table may lose. If unset, 0.15 for reviews and the catalogue, otherwise 0.5."""
    allow_missing_files: bool = False
    """Publish even if a previous input file and its reviews are missing, as in a rolling window of daily files."""


class Mlflow(Section):
    experiment: Phrase = "whyrec"
    """The experiment for training runs. Databricks requires an absolute path, such as `/Shared/whyrec`."""
    registered_model: Phrase = "whyrec"
    """The model that gets the alias `champion`. Unity Catalog requires three parts, such as `main.reviews.whyrec`."""


class Exclude(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    file: str | None = None
    """A TOML file with any of the lists below, added to the values set here. The store persists all exclusions."""
    words: tuple[Phrase, ...] = ()
    """Words or phrases to exclude. Matching ignores case and includes plurals."""
    sentences: tuple[ContentId | Phrase, ...] = ()
    """The `sentence_id` of each sentence to exclude, or a passage that excludes any sentence containing it."""
    reviews: tuple[ContentId, ...] = ()
    """The `review_id` of each review to exclude."""
    users: tuple[Phrase, ...] = ()
    """The `user_id` of each user to remove from every table, not only from quotes."""
    items: tuple[Phrase, ...] = ()
    """The `item_id` of each item to exclude."""

    @field_validator("sentences")
    @classmethod
    def _parse_sentence_ids(cls, sentences: tuple[int | str, ...]) -> tuple[int | str, ...]:
        """Convert ids to integers. JSON output has them as strings, and users paste them in that form."""
        return tuple(int(entry) if _is_sentence_id(str(entry)) else entry for entry in sentences)


class Spark(Section):
    engine: Literal["auto", "sail", "spark"] = "auto"
    """`sail` is the embedded engine, which needs no Java. `auto` uses it unless the run has or needs Spark."""
    partitions: PositiveInt | None = None
    """The partition count of each shuffle. If unset, derived from the data size. It does not affect results."""


class Config(Section):
    ingest: Ingest = Ingest()
    annotate: Annotate = Annotate()
    group: Group = Group()
    aspects: Aspects = Aspects()
    key_points: KeyPoints = KeyPoints()
    analyse: Analyse = Analyse()
    justify: Justify = Justify()
    examples: Examples = Examples()
    train: Train = Train()
    evaluate: Evaluate = Evaluate()
    recommend: Recommend = Recommend()
    gate: Gate = Gate()
    publish: Publish = Publish()
    mlflow: Mlflow = Mlflow()
    exclude: Exclude = Exclude()
    spark: Spark = Spark()
