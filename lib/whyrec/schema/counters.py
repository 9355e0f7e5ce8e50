"""The labels of the stages' counters. Manifests store the values, so a value must not change."""

from enum import StrEnum

from whyrec.schema.drop_reasons import DropUnit, RejectReason


class CounterLabel(StrEnum):
    """A fixed key of `Manifest.counts`. The keys of drop counts are in `drop_reasons`."""

    INPUT_ROWS = "rows"
    ERASED_ROWS = "rows of erased users"
    REVIEWS_WITHOUT_USER = "reviews without a user"
    REVIEWS_WITHOUT_RATING = "reviews without a rating"
    REVIEWS_WITHOUT_TIME = "reviews without a time"
    RATINGS_WITHOUT_TEXT = "ratings without a text, kept as events"
    SHARED_NAMES = "reviews under a name that several people share"
    REPLIES_REMOVED = "reviews from which a shop's reply was removed"
    NOT_ENGLISH = "reviews in another language, which are not read"
    PASTED = "reviews whose text is pasted across users or items"
    INCENTIVIZED = "reviews that disclose an incentive"
    ROUNDED_USERS = "users rounded by a spreadsheet"
    UNREADABLE_RATINGS = "ratings that cannot be read"
    UNREADABLE_TIMES = "times that cannot be read, or lie in the future"
    UNREADABLE_WEIGHTS = "weights that cannot be read"
    UNREADABLE_AVAILABILITIES = "availabilities that cannot be read"
    OUT_OF_SCALE_RATINGS = "ratings outside their scale"
    WRONG_DATE_ORDER = "times with the day and the month in the other order"
    ITEMS_NOT_IN_CATALOGUE = "items that the catalogue lacks"
    POSITIVE_SENTENCES = "positive sentences"
    NEGATIVE_SENTENCES = "negative sentences"
    NEUTRAL_SENTENCES = "neutral sentences"
    NON_ENGLISH_SENTENCES = "sentences in another language"
    REVIEWS_WITHOUT_SENTENCE = "reviews without a sentence"
    CLAUSES = "clauses"
    ITEMS_WITH_JUSTIFICATION = "items with a justification"
    ITEMS_WITH_COMPLAINTS = "items with complaints"
    ITEMS_WITH_HIGHLIGHT = "items with a highlight"
    STEPS_CUT = "steps left out by train.max_steps"
    GENERATED = "with a generated sentence"
    GENERATED_WITHHELD = "whose generated sentence was withheld"
    WITHOUT_TORCH = "not given to PETER, as torch is not installed"
    UNEXPLAINED = "with the source none"
    GENERAL_EXPLANATIONS = "with the source general"
    PERSONAL_EXPLANATIONS = "with the source personal"
    PAIRS_WITH_UNKNOWN_USER = "of the pairs have a user who has no review or event"
    PAIRS_WITH_UNKNOWN_ITEM = "of the pairs have an unknown item"
    PAIRS_WITHOUT_ITEM = "of the pairs have no item"


LABEL_BY_POLARITY = {
    "positive": CounterLabel.POSITIVE_SENTENCES,
    "negative": CounterLabel.NEGATIVE_SENTENCES,
    "neutral": CounterLabel.NEUTRAL_SENTENCES,
}
LABEL_BY_SOURCE = {
    "none": CounterLabel.UNEXPLAINED,
    "general": CounterLabel.GENERAL_EXPLANATIONS,
    "personal": CounterLabel.PERSONAL_EXPLANATIONS,
}
_ROW_UNITS = (DropUnit.ROWS, DropUnit.EVENT_ROWS, DropUnit.CATALOGUE_ROWS)
# The counters of `ingest` that indicate invalid input: rejected rows and invalid values.
INPUT_WARNING_LABELS = frozenset(
    {
        *(unit.format_label(reason) for unit in _ROW_UNITS for reason in RejectReason),
        CounterLabel.ROUNDED_USERS,
        CounterLabel.UNREADABLE_RATINGS,
        CounterLabel.UNREADABLE_TIMES,
        CounterLabel.UNREADABLE_WEIGHTS,
        CounterLabel.UNREADABLE_AVAILABILITIES,
        CounterLabel.OUT_OF_SCALE_RATINGS,
        CounterLabel.WRONG_DATE_ORDER,
    }
)
