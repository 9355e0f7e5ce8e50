"""What each line of the report's funnel means, with an example. The examples are made up."""

from enum import StrEnum
from typing import NamedTuple

from whyrec.moderation.classifier import Harm
from whyrec.schema.counters import CounterLabel
from whyrec.schema.drop_reasons import (
    ExampleDropReason,
    ItemDropReason,
    RejectReason,
    ReviewDropReason,
    SentenceDropReason,
)


class FunnelReason(StrEnum):
    """The reasons that no stage stores under a `DropReason`."""

    RATING_ONLY = "a rating without a text, kept as an event"
    ERASED_USER = "of an erased user"
    NO_SENTENCE = "no sentence"
    NO_CANDIDATE_CLAUSE = "pulled, or without a sentence"
    NO_QUOTE = "nothing may be quoted"


class Explanation(NamedTuple):
    text: str
    example: str


_INPUT_REASONS = {
    RejectReason.MALFORMED_RECORD: ("The CSV row does not match its header.", "Six fields under a header of five."),
    RejectReason.NOT_AN_OBJECT: ("The line is not valid JSON, or not an object.", '["kettle", 5]'),
    RejectReason.NOT_IN_ENCODING: ("The row has bytes that cannot be decoded.", "A Latin-1 row in a UTF-8 file."),
    RejectReason.TOO_LONG: ("A cell is too large to be a review.", "An embedded image."),
    RejectReason.REPLY: ("The row is the shop's answer, not a review.", "A row with a parent review's id."),
    RejectReason.NO_ITEM: ("The row does not say what it reviews.", "An empty product id."),
    RejectReason.ROUNDED_ITEM_ID: ("The id has lost digits, and could merge items.", "4.00638E+12"),
    RejectReason.FILTERED: ("The row fails your filter.", "A row from another country's shop."),
    RejectReason.MODERATED: ("The export says that the review is not public.", "The status “spam”."),
    RejectReason.NO_TEXT: ("The row has no text, and no usable rating.", "A row with a product id only."),
    RejectReason.NO_USER: ("An event is of no use without a user.", "An anonymous click."),
    RejectReason.COPY: ("The same review is in the input again.", "Two exports that overlap."),
    RejectReason.SUPERSEDED: (
        "Only a user's latest review of an item counts.",
        "The first version of an edited review.",
    ),
    RejectReason.PASTED_COPY: ("A long text counts once for each item.", "One paragraph posted under 25 names."),
    RejectReason.OUT_OF_SCALE_RATING: ("The rating is not on the configured scale.", "7 on a scale of 1 to 5."),
    RejectReason.UNREADABLE_AVAILABILITY: ("The value is neither yes nor no.", "“perhaps”"),
    RejectReason.UNREADABLE_RATING: ("The rating is not a number.", "“good”"),
    RejectReason.UNREADABLE_TIME: ("The value is not a date.", "“last summer”"),
    FunnelReason.RATING_ONLY: ("It is used for ranking, and has no opinion to read.", "Five stars and no comment."),
    FunnelReason.ERASED_USER: ("The row is stored nowhere.", "A review by a user given to “whyrec erase”."),
    CounterLabel.REPLIES_REMOVED: ("The review is kept without the reply.", "Response from the owner: Thank you!"),
    CounterLabel.NOT_ENGLISH: ("Its rating counts, but it is in no rate of opinions.", "La chambre était propre."),
    CounterLabel.PASTED: ("It counts once for each item, and is not quoted.", "One paragraph on three products."),
    CounterLabel.INCENTIVIZED: ("It is counted, but not quoted.", "I received this for free for my honest review."),
    FunnelReason.NO_SENTENCE: ("No word is left once markup is removed.", "A review that is only an image."),
}
_SENTENCE_REASONS = {
    SentenceDropReason.NO_OPINION: ("It neither praises nor complains.", "We stayed for three nights."),
    SentenceDropReason.NO_CONFIDENT_OPINION: ("The model finds no opinion, or is unsure.", "The room has a desk."),
    SentenceDropReason.NO_MAIN_ASPECT: ("It names none of the item's main aspects.", "The only remark on the box."),
    SentenceDropReason.FIRST_PERSON: ("The paper's method omits the first person.", "I love my new kettle."),
    SentenceDropReason.OVERALL_OPINION: ("A much reviewed item has more specific quotes.", "Great product!"),
    SentenceDropReason.RARE_ASPECT: (
        "Too few reviewers agree with it.",
        "The only remark on the curtains in 500 reviews.",
    ),
    SentenceDropReason.NOT_SAMPLED: (
        "The aspect has enough candidates already.",
        "The 900th sentence on the location.",
    ),
    SentenceDropReason.EXCLUDED: ("An editor has pulled it.", "A sentence with a word from exclude.words."),
    SentenceDropReason.NEAR_COPY: (
        "It would undo an editor's pull.",
        "A pulled quote with one word changed.",
    ),
    SentenceDropReason.HIDDEN: (
        "An editor has hidden its key point.",
        "A sentence on a fault that is fixed.",
    ),
    SentenceDropReason.TRUNCATED: ("The text stops in the middle of it.", "The lid is sturdy and the handle is comf"),
    SentenceDropReason.INCENTIVIZED: ("Its review discloses an incentive.", "Any sentence of a review tagged #gifted."),
    SentenceDropReason.PASTED: (
        "Its review is repeated across users or items.",
        "A paragraph that is on three products.",
    ),
    SentenceDropReason.RETRACTED: ("What follows contradicts it.", "The zip is great. Until it broke."),
    SentenceDropReason.TOO_LONG: ("It has no clause that is short enough for a page.", "A sentence of 70 words."),
    SentenceDropReason.TOO_SHORT: ("It says too little.", "Nice pool."),
    SentenceDropReason.MIXED_OPINION: ("It both praises and complains.", "The clean, cramped room was ready."),
    SentenceDropReason.LOW_FITNESS: (
        "A model predicts that it is unclear out of context.",
        "That one was much better.",
    ),
    SentenceDropReason.CONTACT_DETAILS: ("A page must not lead elsewhere.", "The guide at www.example.org is great."),
    SentenceDropReason.PRICE: ("Prices change, so the quote would become untrue.", "The kettle is great value at $20."),
    SentenceDropReason.INVALID_CHARACTERS: ("It would look broken on a page.", "The bed was great *** and soft."),
    SentenceDropReason.PROFANITY: ("It has a word that a shop would not print.", "The lid is stupid."),
    SentenceDropReason.SENSITIVE_SUBJECT: ("It mentions sex, drugs or self-harm.", "The hallway smelled of weed."),
    SentenceDropReason.QUESTION_OR_FRAGMENT: ("It is not a complete statement.", "Why is the lid so loose?"),
    SentenceDropReason.STAR_RATING: ("The page shows the quote without its review.", "The battery earns five stars."),
    SentenceDropReason.CONTEXT_DEPENDENT: ("It refers to an earlier sentence.", "However, the lid is loose."),
    SentenceDropReason.OTHER_ENTITY: ("It may not be about this item.", "The cafe across the street is lovely."),
    SentenceDropReason.PROPER_NAME: ("The name may be an employee's or a rival's.", "The sound beats Acme."),
    SentenceDropReason.CONTRADICTS_RATING: ("It may be sarcasm.", "“Great service.” in a one-star review."),
    SentenceDropReason.CONTRADICTS_MAJORITY: ("It would mislead.", "Praise of a bed that most reviewers criticise."),
    SentenceDropReason.WEAK_COMPLAINT: ("It is hardly a complaint.", "The cord is a little short."),
    SentenceDropReason.NO_SUBJECT: ("It does not say what it is about.", "Very well made."),
    SentenceDropReason.DELIVERY: ("It is not about the item itself.", "The parcel came quickly."),
    SentenceDropReason.HEDGED: ("It asserts nothing.", "The strap might be durable."),
    SentenceDropReason.ABOUT_REVIEWER: ("It describes the reviewer.", "I am a demanding cook."),
}
_HARM_REASONS = {
    Harm.OFFENSIVE_WORD: ("It has an offensive word, even if disguised.", "The lid is f***ing awful."),
    Harm.PROTECTED_GROUP: (
        "It refers to people by origin, religion or sexuality.",
        "The bar is popular with Catholics.",
    ),
    Harm.ACCUSATION: ("Printing it could be libel.", "This seller is a fraud."),
    Harm.CREDENTIAL: ("It could let a stranger in.", "The gate code is 4471."),
    Harm.CONTACT: ("It has an e-mail address, a phone number or a link.", "Call 555-010-0199 for a good room."),
    Harm.ADDRESS: ("It could identify someone's home.", "The flat at 7 Mill Lane is quiet."),
    Harm.HEALTH_CLAIM: ("A shop may not advertise it without proof.", "It lowered my blood pressure."),
    Harm.DIAGNOSIS: ("It discloses someone's illness.", "The mattress suits my arthritis."),
    Harm.PERSONAL_ABUSE: ("It insults a person's body or mental state.", "The waiter was obese."),
    Harm.PERSON_NAME: ("It identifies a person.", "Our guide Xiomara was wonderful."),
}
_ITEM_REASONS = {
    ItemDropReason.EXCLUDED: ("An editor has pulled all of its quotes.", "An item in exclude.items."),
    ItemDropReason.NO_REVIEWS: ("It is only in the catalogue or the events.", "A new product."),
    ItemDropReason.NOT_ENGLISH: ("Only English reviews are read.", "An item with French reviews only."),
    ItemDropReason.NO_PRAISE: ("There is no praise to quote.", "An item whose reviews only complain."),
    ItemDropReason.NO_QUOTES: ("The rules for sentences removed all of its praise.", "Its only praise is “Nice!”."),
    ItemDropReason.NO_APPROVED_QUOTES: ("justify.approved_only is set.", "A new item that no editor has read."),
    ItemDropReason.QUOTES_TOO_LONG: (
        "Every quote is over the word limit.",
        "A limit of 10, and one quote of 15 words.",
    ),
    ItemDropReason.OUTWEIGHED: ("Quoting the praise would mislead.", "2 reviewers praise the zip, and 30 complain."),
    ItemDropReason.TOO_FEW_REVIEWS: ("It is below the minimum number of reviews.", "An item with one review."),
    ItemDropReason.TOO_LITTLE_PRAISE: ("Too few reviewers agree.", "Each reviewer praises something else."),
}
_MODEL_REASONS = {
    ReviewDropReason.NO_OPINION_CLAUSE: ("An example needs a feature and an opinion on it.", "Arrived on Monday."),
    ExampleDropReason.OUTSIDE_K_CORE: ("Its user or item has too few examples to learn from.", "A user's only review."),
    FunnelReason.NO_CANDIDATE_CLAUSE: ("It has no sentence that may be used.", "A review in exclude.reviews."),
    FunnelReason.NO_QUOTE: ("The item has no quotable praise by another user.", "A recommended item without reviews."),
}
EXPLANATIONS: dict[str, Explanation] = {
    reason: Explanation(*entry)
    for reasons in (_INPUT_REASONS, _SENTENCE_REASONS, _HARM_REASONS, _ITEM_REASONS, _MODEL_REASONS)
    for reason, entry in reasons.items()
}
