"""The opinion model's special topics, and the layout of its logits for each token."""

import polars as pl

OVERALL = "overall"  # the topic of an opinion about the item as a whole
OTHER = "other"  # the topic of an opinion that no general topic fits
# Neither is a heading that a page could print, so they are counted but never ranked.
UNRANKED_TOPICS = (OVERALL, OTHER)
HAS_UNRANKED_TOPIC = pl.col("topic").is_in(UNRANKED_TOPICS)

POLARITIES = ("positive", "negative")
WORDS_OUTPUT = 0  # one for each polarity: the token is one of an opinion's words
TARGET_OUTPUT = 2  # one for each polarity: the token is part of an opinion's target
CLEAR_OUTPUT = 4  # the sentence is clear when it is quoted alone for this opinion
SPECIFIC_OUTPUT = 5  # the sentence is clear, and gives a concrete detail
TOPIC_OUTPUT = 6  # the remaining outputs are a softmax over the topics

RATING_LEVEL_COUNT = 6  # level 0 is an unknown rating, and levels 1 to 5 are stars
