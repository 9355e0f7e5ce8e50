"""Fit the linear models to the teachers' labels."""

import numpy as np
import polars as pl
import torch
import wordfreq
from rich.progress import track
from torch.nn.functional import cross_entropy, embedding_bag

from distil.teachers import POLARITIES
from whyrec.nlp import polarity, tagger
from whyrec.nlp.sentences import STARTS_CAPITAL
from whyrec.nlp.tokens import IS_WORD, NEW_LINE, Tokens, tokenize
from whyrec.util.arrays import Array, compute_offsets, take_ranges

OTHER_LANGUAGES = "es fr de pt it nl pl ru tr sv da fi cs hu ro id uk".split()


def _quantize_weights(weights: Array, scale: int) -> Array:
    return (weights * scale).round().clip(-127, 127).astype(np.int8)


def _build_windows(word: Array, offsets: Array) -> Array:
    """Return the word type ids of the window around each token."""
    row = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    window_indices = np.arange(len(word))[:, None] + np.arange(tagger.WINDOW_SIZE) - tagger.WINDOW_SIZE // 2
    is_inside = (window_indices >= offsets[row, None]) & (window_indices < offsets[row + 1, None])
    return np.where(is_inside, word[window_indices.clip(0, len(word) - 1)], 0)


def _fit_window_model(
    tokens: Tokens, windows: Array, labels: Array, class_count: int, min_count: int
) -> tuple[pl.Series, Array]:
    """Return the features that occur at least `min_count` times, and their weights (feature, window index, class)."""
    features = tagger.extract_features(tokens)
    occurrences = pl.Series("uses", np.bincount(windows.ravel(), minlength=len(features)) / tagger.WINDOW_SIZE)
    counted = (
        features.with_columns(occurrences).unpivot(index="uses").drop_nulls().group_by("value").agg(pl.sum("uses"))
    )
    vocabulary = counted.filter(pl.col("uses") >= min_count)["value"].sort().alias("feature")
    rows = torch.from_numpy(tagger.find_feature_rows(features, vocabulary))
    weights = torch.zeros(len(vocabulary) + 1, tagger.WINDOW_SIZE * class_count, requires_grad=True)
    step_count = 1500
    batch_size = 16_384
    optimizer = torch.optim.AdamW([weights], eps=1e-5, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.04, total_steps=step_count, pct_start=0.05)
    for _ in track(range(step_count), "fitting a window model"):
        batch_rows = torch.randint(len(labels), (batch_size,)).numpy()
        words, word_indices = np.unique(windows[batch_rows], return_inverse=True)
        feature_ids = rows[words]
        feature_ids = feature_ids.where(
            torch.rand(feature_ids.shape) > 0.1, len(vocabulary)
        )  # dropout, so that suffixes generalise
        by_word = embedding_bag(feature_ids, weights, mode="sum", padding_idx=len(vocabulary)).view(-1, class_count)
        scores = embedding_bag(
            torch.from_numpy(word_indices * tagger.WINDOW_SIZE + np.arange(tagger.WINDOW_SIZE)), by_word, mode="sum"
        )
        cross_entropy(scores, torch.from_numpy(labels[batch_rows])).backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return vocabulary, weights.detach()[:-1].view(-1, tagger.WINDOW_SIZE, class_count).numpy()


def _augment_casing(tagged: pl.DataFrame) -> pl.DataFrame:
    """Return the plain sentences and recased copies of them, as the teacher tags "Great Product" as a name."""
    text = pl.col("text")
    plain = tagged.filter(text.str.contains(r"(?:^| )[a-z]{4}|^[A-Z][a-z]+ [a-z]"))
    short = plain.filter(text.str.count_matches(" ") < 6)
    titles = short.sample(fraction=0.5, seed=0).with_columns(text.str.to_titlecase())
    upper_case = plain.sample(fraction=0.03, seed=0).with_columns(text.str.to_uppercase())
    return pl.concat([plain, titles, upper_case])


def fit_tags(tagged: pl.DataFrame) -> pl.DataFrame:
    tagged = _augment_casing(tagged)
    tokens = tokenize(tagged["text"])  # the texts are ASCII, so the teacher's characters are our bytes
    text_start = pl.Series(compute_offsets(tagged["text"].str.len_bytes().to_numpy())[:-1])
    teacher_tokens = tagged.with_columns(pl.col("start") + text_start).explode("start", "tag")
    codes = {name: tagger.TAGS.index(letter.encode()) for name, letter in tagger.UNIVERSAL_TAGS.items()}
    teacher_tags = teacher_tokens["tag"].replace_strict(codes, default=len(tagger.TAGS) - 1).to_numpy()
    head, tail = (
        teacher_tags[np.searchsorted(teacher_tokens["start"], byte_offsets, "right") - 1]
        for byte_offsets in (tokens.start, tokens.end - 1)
    )
    # The teacher splits "mini-bar" and "it's". Use the last part's tag for the former, and the first's for the latter.
    hyphenated = tokens.word_types.str.contains(r"\w-\w").to_numpy()[tokens.word]
    labels = np.where(hyphenated & (tail <= codes["ADJ"]), tail, head)
    labels[hyphenated & (tail == codes["VERB"])] = codes["ADJ"]  # "well-kept"
    vocabulary, weights = _fit_window_model(
        tokens, _build_windows(tokens.word, tokens.offsets), labels, len(tagger.TAGS), 2
    )
    return pl.DataFrame(
        {"feature": vocabulary, "tag": _quantize_weights(weights.reshape(len(vocabulary), -1), tagger.SCALE)}
    )


def fit_boundaries(texts: pl.Series) -> pl.DataFrame:
    """Fit the boundary model by self-supervision: remove the terminators, and predict which capitals followed one."""
    tokens = tokenize(texts)
    word = 1
    capital = 2
    terminator = 4
    dot = 8
    word_type = pl.col("spelling")
    flag_rules = {
        word: IS_WORD,
        capital: STARTS_CAPITAL,
        terminator: word_type.str.contains(r"^[.!]+$"),
        dot: word_type == ".",
    }
    token_flags = tokens.compute_flags(flag_rules)[tokens.word]
    is_retained = token_flags & terminator == 0
    follows_end = (np.roll(~is_retained, 1) | (tokens.gap == NEW_LINE))[is_retained]
    after_dot = (np.roll(token_flags, 1) & dot > 0)[is_retained]
    offsets = compute_offsets(is_retained)[tokens.offsets]
    token_flags = token_flags[is_retained]

    # A long first sentence may hide the end of a title, which would be labelled wrongly; a short one is a title.
    position = np.arange(len(token_flags)) - np.repeat(offsets[:-1], np.diff(offsets))
    sentence = np.cumsum(follows_end | (position == 0))
    is_first = sentence == sentence[np.arange(len(token_flags)) - position]
    is_title = (np.bincount(sentence)[sentence] <= 7) & ~np.isin(sentence + 1, sentence[after_dot])
    is_candidate = (
        (token_flags & capital > 0) & (np.roll(token_flags, 1) & word > 0) & (position > 0) & (is_title | ~is_first)
    )
    windows = _build_windows(tokens.word[is_retained], offsets)[is_candidate]
    vocabulary, weights = _fit_window_model(tokens, windows, follows_end[is_candidate].astype(np.int64), 2, 3)
    return pl.DataFrame(
        {"feature": vocabulary, "seam": _quantize_weights(weights[..., 1] - weights[..., 0], tagger.SCALE)}
    )


def fit_language() -> pl.DataFrame:
    """Fit naive Bayes on general word frequencies: English against the mean of `OTHER_LANGUAGES`."""
    frequencies_by_language = {language: wordfreq.get_frequency_dict(language) for language in ["en", *OTHER_LANGUAGES]}
    common = sorted(
        {
            word
            for name, frequencies in frequencies_by_language.items()
            for word in list(frequencies)[: 12_000 if name == "en" else 2500]
        }
    )
    floor = 1e-6
    shares = np.array(
        [[frequencies.get(word, 0) + floor for frequencies in frequencies_by_language.values()] for word in common]
    )
    odds = np.log(shares[:, 0] / shares[:, 1:].mean(axis=1)).clip(-4, 3)
    by_word = pl.DataFrame(
        {"feature": [f"word {word}" for word in common], "english": _quantize_weights(odds, tagger.SCALE)}
    )
    # Other alphabets need no word list: the last letter identifies them.
    letters = [chr(code) for code in (*range(0x370, 0x700), *range(0xE00, 0xE50), *range(0x3040, 0x3100))]
    letters += sorted(
        {word[-1] for name in ("zh", "ko") for word in wordfreq.top_n_list(name, 20_000, "small")} - set(letters)
    )
    foreign = [f"tail1 {letter}" for letter in letters if letter.isalpha() and not letter.isascii()]
    by_letter = pl.DataFrame({"feature": foreign}).with_columns(english=pl.lit(-4 * tagger.SCALE, pl.Int8))
    return pl.concat([by_word.filter(pl.col("feature").str.contains(r"^word [\p{Latin}']+$")), by_letter])


def fit_tagger(tagged: pl.DataFrame, texts: pl.Series) -> pl.DataFrame:
    torch.manual_seed(0)
    table = fit_tags(tagged)
    for weight_table in (fit_boundaries(texts), fit_language()):
        table = table.join(weight_table, on="feature", how="full", coalesce=True)
    widths = {"tag": tagger.WINDOW_SIZE * len(tagger.TAGS), "seam": tagger.WINDOW_SIZE}
    zeros = [pl.col(name).fill_null(pl.lit([0] * width, pl.Array(pl.Int8, width))) for name, width in widths.items()]
    return table.with_columns(*zeros, pl.col("english").fill_null(0)).sort("feature")


def _soften_labels(labelled: pl.DataFrame) -> pl.DataFrame:
    """Move the teacher's uncertainty to neutral, which it rarely predicts; more so where the rating disagrees."""
    liking = pl.col("liking")
    positive = pl.col("positive") ** 4 * pl.when(liking > 0.6).then(1).otherwise(0.5)
    negative = pl.col("negative") ** 4 * pl.when(liking <= 0.5).then(1).otherwise(0.3)
    return labelled.select(positive, negative, neutral=1 - positive - negative).cast(pl.Float32)


def fit_polarity(labelled: pl.DataFrame) -> pl.DataFrame:
    torch.manual_seed(0)
    tokens = tokenize(labelled["text"])
    first = tokens.offsets[:-1]
    last = tokens.offsets[1:]
    buckets = polarity.compute_feature_buckets(tokens, first, last)[0].ravel().astype(np.int64)
    discount = torch.from_numpy(polarity.compute_length_discount(last - first))[:, None]
    targets = _soften_labels(labelled).to_torch()
    weights = torch.zeros(1 << polarity.BUCKET_BITS, 2, requires_grad=True)
    step_count = 1500
    batch_size = 4096
    optimizer = torch.optim.AdamW([weights], eps=1e-5, weight_decay=0.005, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=step_count, pct_start=0.05)
    for _ in track(range(step_count), "fitting polarity"):
        batch_rows = torch.randint(len(labelled), (batch_size,)).numpy()
        bounds = (edge[batch_rows] * polarity.FEATURES_PER_TOKEN for edge in (first, last))
        feature_ids, offsets = map(torch.from_numpy, take_ranges(buckets, *bounds))
        logits = embedding_bag(feature_ids, weights, offsets[:-1], mode="sum") * discount[batch_rows]
        cross_entropy(torch.nn.functional.pad(logits, (0, 1)), targets[batch_rows]).backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return pl.DataFrame(_quantize_weights(weights.detach().numpy(), polarity.SCALE), schema=POLARITIES[:2])
