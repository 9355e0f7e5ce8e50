"""The columns that many tables share."""

import polars as pl

from whyrec.schema.types import Column

ITEM_ID = Column("item_id", pl.String, "The item id from the input.")
POLARITY = Column("polarity", pl.String, "`positive`, `negative`, or `neutral` when the model is not confident.")
RATING = Column("rating", pl.Float64, "The review's rating, on the input's scale.")
SENTENCE_ID = Column("sentence_id", pl.Int64, "A hash of the review and the sentence's index in it.")
USER_ID = Column("user_id", pl.String, "The user id from the input; null for an anonymous review.")
REVIEW_ID = Column("review_id", pl.Int64, "A hash of the review's user, item and text.")
AUTHOR = Column("author", pl.Int64, "An id for each author: a hash of the user, or of an anonymous or pasted text.")
SPLIT = Column("split", pl.String, "`train`, `validation` or `test`, in the ratio 8:1:1, by a hash of user and text.")
POSITIVE = Column("positive", pl.Int64, "The number of reviews that praise it.")
NEGATIVE = Column("negative", pl.Int64, "The number of reviews that complain about it. One review can do both.")
