"""Generate larger corpora from copies of the real ones that are not duplicates.

Each copy has its own users and items, and replaces every noun and adjective with another of similar frequency, tag and
sentiment. The mapping is fixed within a copy, so a copy repeats its clauses as often as the original does.
"""

import polars as pl

from benchmarks.data import GAMES, HOTELS
from whyrec.config.sections import Annotate
from whyrec.nlp.annotator import annotate_texts
from whyrec.nlp.tokens import tokenize

WORDS_PER_BAND = 16
SAMPLE_SIZE = 30_000  # reviews that are annotated to find the bands
ROWS_PER_FILE = 20_000


def build_word_bands(reviews):
    """Return each noun and adjective of `reviews` with a `band`. Words in one band are interchangeable."""
    sentences = annotate_texts(reviews["text"].sample(SAMPLE_SIZE, seed=0), Annotate())
    tokens = tokenize(sentences["text"])
    tagged = sentences.select("sentiment", tag=pl.col("tags").str.split("")).explode("tag", empty_as_null=False)
    words = tagged.with_columns(word=tokens.lower.gather(tokens.word)).group_by("word")
    words = words.agg(pl.len(), pl.col("tag").mode().min(), is_positive=pl.mean("sentiment") > 0)
    words = words.filter(pl.col("tag").is_in(["N", "A"]), pl.col("word").str.contains("^[a-z]{3,}$"))
    band = (pl.int_range(pl.len()) // WORDS_PER_BAND).over("tag", "is_positive")
    return words.sort("len", "word", descending=True).select("word", band=pl.struct("tag", "is_positive", band))


def create_copy(reviews, bands, copy_index):
    """Return `reviews` with new ids, and with the words of each band permuted."""
    mapping = bands.select("word", replacement=pl.col("word").shuffle(copy_index).over("band"))
    mapping = pl.concat([mapping, mapping.select(pl.all().str.to_titlecase())])
    tokens = pl.col("text").str.extract_all("[A-Za-z']+|[^A-Za-z']+")
    text = tokens.list.eval(pl.element().replace(mapping["word"], mapping["replacement"])).list.join("")
    return reviews.with_columns(text, pl.col("user", "item") + f"-{copy_index}")


def write_scaled_corpus(directory, review_count):
    """Write about `review_count` reviews to `directory`. The first copy is the original."""
    directory.mkdir(parents=True)
    corpora = {corpus.name: pl.read_parquet(corpus) for corpus in (HOTELS, GAMES)}
    scale_factor = review_count / sum(map(len, corpora.values()))
    for name, reviews in corpora.items():
        bands = build_word_bands(reviews)
        target_count = round(scale_factor * len(reviews))
        for copy_index, offset in enumerate(range(0, target_count, len(reviews))):
            for file_index, batch in enumerate(reviews.head(target_count - offset).iter_slices(ROWS_PER_FILE)):
                rows = create_copy(batch, bands, copy_index) if copy_index else batch
                rows.write_parquet(directory / f"{name}-{copy_index}-{file_index:02}.parquet")
    return directory
