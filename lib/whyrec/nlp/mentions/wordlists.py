"""Nouns that are too generic or too rare to be an aspect or a topic."""

from whyrec.nlp.lexicon import parse_words

MIN_WORD_FREQUENCY = 1e-7  # in general English; a rarer noun is mostly a typo or a name

_VAGUE = parse_words(
    "thing stuff something anything everything nothing everyone anyone someone one lot bit ton bunch couple kind sort "
    "type way part side end rest amount number variety plenty piece set range area place spot point fact reason "
    "notch quality selection size aspect element option factor respect standard class distance access "
    "sense idea matter case example kinda etc half lots top bottom front back middle right left none other others"
)
_VERDICTS = parse_words(
    "review reviewer star rating opinion complaint problem issue trouble pro con plus minus downside drawback flaw "
    "bonus negative positive expectation disappointment surprise pleasure joy gem fun blast waste must recommendation "
    "experience impression thanks thank note comment tip advice doubt luck hit choice deal bargain need use try love "
    "hell shit crap garbage trash joke shame mess masterpiece favorite favourite job work look feel lack worth care "
    "gripe conclusion spoiler reward tripadvisor advisor getaway touch "
    "improvement potential attention effort mind chance addition question answer help hype wow lol edit verdict"
)
_TIMES = parse_words(
    "time second minute min hour hr day night week weekend month year morning afternoon evening today moment while "
    "weather sun summer winter spring "
    "am pm date start beginning future life january february march april may june july august september october "
    "november december monday tuesday wednesday thursday friday saturday sunday"
)
_PEOPLE = parse_words(
    "people person guy man woman lady girl boy folk friend wife husband partner boyfriend girlfriend son daughter "
    "kid child adult player "
    "mom dad mother father sister brother family guest customer user reader traveler traveller tourist fan gamer"
)
_PURCHASES = parse_words(
    "product item unit brand model version purchase buy order money dollar buck euro cent sale discount refund "
    "shipping amazon stay trip visit vacation holiday arrival return"
)
GENERIC_NOUNS = _VAGUE | _VERDICTS | _TIMES | _PEOPLE | _PURCHASES
# These form an aspect after a modifier: "battery life", "load time".
GENERIC_HEADS = parse_words("life time range quality size selection access player")
SHORT_NOUNS = parse_words("tv ai ui ux ac os eq ad")  # any other two-letter word is an ambiguous abbreviation
# These may be aspects, but as headings they would say no more than one of `topics.BROAD_TOPICS`.
BROAD_TOPIC_SYNONYMS = parse_words(
    "result effectiveness efficacy efficiency power ability capability function functionality concept layout "
    "build construction workmanship craftsmanship attachment extra facility perk process system"
)
