"""Label review text with large models: spaCy for tags, FLAN-T5 for polarity.

FLAN-T5 labels about 60 sentences a second, too few for a linear student. So it teaches MiniLM, which is fifteen
times as fast, and MiniLM labels the rest.
"""

from collections.abc import Iterator

import polars as pl
import torch
import transformers
from rich.progress import track

TAGGER_MODEL = "en_core_web_sm"
TEACHER_MODEL = "google/flan-t5-base"
ASSISTANT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
PROMPT = "Review: {}\nIs this positive, negative or neutral?"
POLARITIES = ("positive", "negative", "neutral")


def tag_texts(texts: list[str]) -> pl.DataFrame:
    """Return each text with the character offset and universal tag of each of its tokens."""
    import spacy  # the other models are rebuilt without it

    nlp = spacy.load(TAGGER_MODEL, exclude=["parser", "ner", "lemmatizer"])
    docs = track(nlp.pipe(texts, batch_size=128), "tagging", total=len(texts))
    return pl.DataFrame(
        [
            {"text": doc.text, "start": [token.idx for token in doc], "tag": [token.pos_ for token in doc]}
            for doc in docs
        ]
    )


def batch_by_length(texts: list[str], batch_size: int, description: str) -> Iterator[tuple[torch.Tensor, list[str]]]:
    """Yield row indices and texts in random batch order. A batch has similar lengths, to minimise padding."""
    batches = torch.tensor([len(text) for text in texts]).argsort(stable=True).split(batch_size)
    for batch_index in track(torch.randperm(len(batches)).tolist(), description):
        yield batches[batch_index], [texts[row] for row in batches[batch_index].tolist()]


def _add_probabilities(sentences: pl.DataFrame, logits: torch.Tensor) -> pl.DataFrame:
    return sentences.with_columns(pl.DataFrame(logits.softmax(-1).numpy(), schema=POLARITIES))


@torch.no_grad()
def label_with_teacher(sentences: pl.DataFrame) -> pl.DataFrame:
    """Add FLAN-T5's probability of each polarity to `sentences`."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(TEACHER_MODEL)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(TEACHER_MODEL, dtype=torch.bfloat16).eval()
    answer_token_ids = [tokenizer(polarity).input_ids[0] for polarity in POLARITIES]
    logits = torch.empty(len(sentences), len(POLARITIES))
    for rows, texts in batch_by_length(sentences["text"].to_list(), 48, "labelling with FLAN-T5"):
        prompts = tokenizer([PROMPT.format(text) for text in texts], padding=True, return_tensors="pt")
        start = torch.zeros(len(rows), 1, dtype=torch.long)
        logits[rows] = model(**prompts, decoder_input_ids=start, use_cache=False).logits[:, 0, answer_token_ids].float()
    return _add_probabilities(sentences, logits)


def label_with_assistant(
    labelled: pl.DataFrame, sentences: pl.DataFrame, epochs: int = 2, batch_size: int = 64
) -> pl.DataFrame:
    """Fine-tune MiniLM on the `labelled` sentences, and add its probabilities to `sentences`."""
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(ASSISTANT_MODEL)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        ASSISTANT_MODEL, num_labels=len(POLARITIES)
    ).train()
    targets = labelled.select(POLARITIES).to_torch()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    step_count = epochs * (len(labelled) // batch_size + 1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1.5e-4, total_steps=step_count, pct_start=0.1)
    for _ in range(epochs):
        for rows, texts in batch_by_length(labelled["text"].to_list(), batch_size, "fitting MiniLM"):
            with torch.autocast("cpu", torch.bfloat16):
                predicted = model(**tokenizer(texts, padding=True, return_tensors="pt")).logits
            torch.nn.functional.cross_entropy(predicted.float(), targets[rows]).backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()

    model = model.to(torch.bfloat16).eval()
    logits = torch.empty(len(sentences), len(POLARITIES))
    with torch.no_grad():
        for rows, texts in batch_by_length(sentences["text"].to_list(), 128, "labelling with MiniLM"):
            logits[rows] = model(**tokenizer(texts, padding=True, return_tensors="pt")).logits.float()
    return _add_probabilities(sentences, logits)
