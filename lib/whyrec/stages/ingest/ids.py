"""Compute a review's id, author and split. They are hashes of its content, and so are equal in every run."""

import polars as pl

from whyrec.util.hashing import compute_content_id

SPLIT_BY_BUCKET = {8: "validation", 9: "test"}


def split_by_hash(user: pl.Series, text: pl.Series, seed: int) -> pl.Series:
    """Return each row's split from the hashes `user` and `text`, so that a user's copies are in one split."""
    bucket = compute_content_id(user, text, pl.repeat(seed, len(user), eager=True)) % 10
    return bucket.replace_strict(SPLIT_BY_BUCKET, default="train")


def add_review_ids(reviews: pl.DataFrame, split_seed: int) -> pl.DataFrame:
    """Add `review_id`, `author` and `split` to `reviews`.

    `ordinal` distinguishes the reviews in which several unidentified users write the same text about one item.
    """
    user_hash = compute_content_id(reviews["user_id"].fill_null(reviews["shared_name"]))
    text_hash = compute_content_id(reviews["id_text"].fill_null(reviews["text"]))
    review_id = compute_content_id(user_hash, reviews["item_id"], text_hash)
    ordinal = reviews["ordinal"]
    unidentified_author = compute_content_id(user_hash, text_hash).zip_with(
        reviews["shared_name"].is_not_null(), text_hash
    )
    return reviews.with_columns(
        review_id=review_id.zip_with(ordinal == 0, compute_content_id(review_id, ordinal)),
        author=reviews["pasted_author"].fill_null(
            user_hash.zip_with(reviews["user_id"].is_not_null(), unidentified_author)
        ),
        split=split_by_hash(user_hash, text_hash, split_seed),
    )
