"""The reasons that stages drop rows. Manifests and tables store the values, so a value must not change.

The funnel lists only declared reasons. Keep a member that no stage uses while a supported store may contain it.
"""

from enum import StrEnum


class DropUnit(StrEnum):
    """What a drop counter counts. The value is the start of the counter's label."""

    ROWS = "rows rejected:"
    EVENT_ROWS = "event rows rejected:"
    CATALOGUE_ROWS = "catalogue rows rejected:"
    REVIEWS = "reviews"
    SENTENCES = "sentences"
    CLAUSES = "clauses"
    GROUPS = "groups"
    TERMS = "terms"
    EXAMPLES = "examples"
    ITEMS = "items without one:"

    def format_label(self, reason: str) -> str:
        """Return the key in `Manifest.counts` of the drops of this unit for `reason`."""
        return f"{self} {reason}"


class DropReason(StrEnum):
    """The base class of the reasons. Each subclass overrides `unit`."""

    @property
    def unit(self) -> DropUnit:
        raise NotImplementedError

    @property
    def label(self) -> str:
        """The key in `Manifest.counts` of this reason's drop count."""
        return self.unit.format_label(self)


class RejectReason(DropReason):
    """A value of `rejects.reason`. Event rows and catalogue rows are counted under their own `DropUnit`."""

    MALFORMED_RECORD = "broken quotes or a wrong number of fields"
    NOT_AN_OBJECT = "not a JSON object"
    NOT_IN_ENCODING = "not in the file's encoding (ingest.encoding)"
    TOO_LONG = "text longer than 2 MB"
    REPLY = "a reply, or written by the shop"
    NO_ITEM = "no item"
    ROUNDED_ITEM_ID = "item id rounded by a spreadsheet"
    FILTERED = "left out by ingest.where"
    MODERATED = "marked as spam or not published"
    NO_TEXT = "no text"
    NO_USER = "no user"
    COPY = "copy of another row"
    SUPERSEDED = "superseded by another row"
    PASTED_COPY = "same text as another review of the item"
    # Only stores of version 0.1 contain these.
    OUT_OF_SCALE_RATING = "rating outside ingest.rating_scale"
    UNREADABLE_AVAILABILITY = "unreadable availability"
    UNREADABLE_RATING = "unreadable rating"
    UNREADABLE_TIME = "unreadable time"

    @property
    def unit(self) -> DropUnit:
        return DropUnit.ROWS


class SentenceDropReason(DropReason):
    """Why a sentence is not a quote. `Harm` has the reasons of moderation."""

    NO_OPINION = "without an opinion"
    NO_CONFIDENT_OPINION = "without a sure opinion"
    NO_MAIN_ASPECT = "without a main aspect"
    FIRST_PERSON = "in the first person"
    OVERALL_OPINION = "about the item as a whole"
    RARE_ASPECT = "about an aspect that few of its reviewers judge"
    NOT_SAMPLED = "beyond the sample of a much discussed aspect"
    EXCLUDED = "in the exclusion file"
    NEAR_COPY = "that nearly repeat a pulled quote"
    HIDDEN = "of a key point that an editor hid"
    TRUNCATED = "that the export cut off"
    INCENTIVIZED = "of a review that was paid for"
    PASTED = "of a pasted review"
    RETRACTED = "that the next one takes back"
    TOO_LONG = "that are too long"
    TOO_SHORT = "that are too short"
    MIXED_OPINION = "of mixed opinion"
    LOW_FITNESS = "that may be unclear alone"
    CONTACT_DETAILS = "with an address, number or link"
    PRICE = "with a price or a sale"
    INVALID_CHARACTERS = "with symbols or garbled characters"
    PROFANITY = "with profanity"
    SENSITIVE_SUBJECT = "on a sensitive subject"
    QUESTION_OR_FRAGMENT = "that ask or are cut off"
    STAR_RATING = "that speak of the review's stars"
    CONTEXT_DEPENDENT = "that lean on another sentence"
    OTHER_ENTITY = "about another place or product"
    PROPER_NAME = "that name a person or a product"
    # Only stores of version 0.1 contain these.
    CONTRADICTS_RATING = "against their review's rating"
    CONTRADICTS_MAJORITY = "against what most reviewers say"
    WEAK_COMPLAINT = "that complain only faintly"
    NO_SUBJECT = "without a subject"
    DELIVERY = "about the delivery"
    HEDGED = "that hedge or suppose"
    ABOUT_REVIEWER = "that speak of the reviewer"

    @property
    def unit(self) -> DropUnit:
        return DropUnit.SENTENCES


class UngroupedSentenceReason(DropReason):
    """Why `group` takes no clause from a sentence."""

    NO_ADJECTIVE = "without an adjective"
    NOT_ENGLISH = "in another language"
    EXCLUDED = SentenceDropReason.EXCLUDED.value

    @property
    def unit(self) -> DropUnit:
        return DropUnit.SENTENCES


class ClauseDropReason(DropReason):
    """Why a clause is not compared with others."""

    NO_NOUN = "without a noun"
    NO_ADJECTIVE = "without an adjective"
    FIRST_PERSON = "in the first person"
    UNASSERTED = "that ask or suppose"
    FRAGMENT = "that are fragments"
    TOO_FEW_WORDS = "with too few words"

    @property
    def unit(self) -> DropUnit:
        return DropUnit.CLAUSES


class TermDropReason(DropReason):
    """Why a noun or a pair of words is not an aspect."""

    TOO_RARE = "in too few reviews"
    NOT_RELEVANT = "no commoner than in general English"
    NOT_A_WORD = "that are not words"
    ITEM_REFERENCE = "that name the item itself"
    GENERIC = "that fit any review"
    NOT_A_COLLOCATION = "that are loose pairs"
    SELDOM_A_TARGET = "that are seldom judged"
    PROPER_NAME = "that name people or rivals"
    RARE_SPELLING = "that are a rare spelling"
    MOSTLY_AN_ADJECTIVE = "that are mostly adjectives"
    MOSTLY_IN_A_PAIR = "that are half of a pair"

    @property
    def unit(self) -> DropUnit:
        return DropUnit.TERMS


class GroupDropReason(DropReason):
    """Why a group of clauses is not an explanation. `Harm` has the reasons of moderation."""

    NO_OPINION = "without an opinion"

    @property
    def unit(self) -> DropUnit:
        return DropUnit.GROUPS


class ItemDropReason(DropReason):
    """A value of `justifications.reason`."""

    EXCLUDED = "it is in the exclusion file"
    NO_REVIEWS = "it has no reviews"
    NOT_ENGLISH = "its reviews are in a language other than English"
    NO_PRAISE = "no aspect is praised by its reviewers"
    NO_QUOTES = "no sentence of its praise is fit to quote"
    NO_APPROVED_QUOTES = "no quote of its praise is approved"
    QUOTES_TOO_LONG = "no sentence of its praise fits justify.words"
    OUTWEIGHED = "its praise is outweighed by complaints"
    # Only stores of version 0.1 contain these.
    TOO_FEW_REVIEWS = "it has too few reviews"
    TOO_LITTLE_PRAISE = "no aspect is praised by enough of its reviewers"

    @property
    def unit(self) -> DropUnit:
        return DropUnit.ITEMS


class ReviewDropReason(DropReason):
    """Why a review has no example."""

    NO_OPINION_CLAUSE = "without a clause that judges a feature"

    @property
    def unit(self) -> DropUnit:
        return DropUnit.REVIEWS


class ExampleDropReason(DropReason):
    """Why an extracted example is removed. `Harm` has the reasons of moderation."""

    OUTSIDE_K_CORE = "outside the k-core"

    @property
    def unit(self) -> DropUnit:
        return DropUnit.EXAMPLES
