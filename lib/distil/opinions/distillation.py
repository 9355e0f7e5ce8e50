"""Train the teacher on the labelled sentences, and the student on those and on the teacher's outputs for others."""

import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
import torch
import wordfreq

from distil.opinions import datasets
from distil.opinions.examples import DEVICE, Examples
from distil.opinions.recipes import CPU_RECIPE, GPU_RECIPE, Recipe
from distil.opinions.student import Student
from distil.opinions.substitution import find_substitutes, substitute_words
from distil.opinions.teacher import Teacher
from distil.opinions.training import fit_network, predict_logits, to_probabilities
from whyrec.nlp.opinion_network import extract_word_features
from whyrec.nlp.tokens import tokenize
from whyrec.util.arrays import Array

_COMMON_WORD_COUNT = 40_000
_TUNING_FEATURE_DROPOUT = 0.15  # so that a repeated sentence teaches its construction, and not its words


@dataclass(frozen=True)
class Corpus:
    labelled: pl.DataFrame  # the `train` split of the model-labelled sentences
    people_labelled: pl.DataFrame
    unlabelled: pl.DataFrame
    common_words: pl.Series  # of general English, the commonest first
    topics: list[str]

    @classmethod
    def from_directory(cls, data_directory: Path) -> Self:
        labelled = datasets.read_model_labelled(data_directory).filter(split="train")
        words = pl.Series("word", wordfreq.top_n_list("en", _COMMON_WORD_COUNT))
        return cls(
            labelled=labelled,
            people_labelled=datasets.read_people_labelled(data_directory),
            unlabelled=datasets.read_unlabelled(data_directory),
            common_words=words.filter(words.str.contains(r"^[a-z]{3,}$")),
            topics=datasets.list_topics(data_directory, labelled),
        )


class Distillation:
    """The training steps. A later run resumes from the teacher's checkpoint in `work_directory`."""

    def __init__(self, corpus: Corpus, recipe: Recipe, work_directory: Path) -> None:
        torch.manual_seed(0)
        torch.set_float32_matmul_precision("medium")
        self.corpus = corpus
        self.recipe = recipe
        texts = [rows["text"] for rows in (corpus.labelled, corpus.people_labelled, corpus.unlabelled)]
        self.tokens = tokenize(pl.concat([*texts, corpus.common_words.alias("text")]))
        self.labelled = self.build_examples(corpus.labelled)
        teacher_inputs = repr((recipe, corpus.topics)) + corpus.labelled.write_ndjson()
        self.checkpoint = work_directory / f"teacher-{zlib.crc32(teacher_inputs.encode()):08x}.pt"

    def build_examples(self, sentences: pl.DataFrame) -> Examples:
        examples = Examples.from_sentences(sentences, self.tokens.word_types)
        return examples.with_label_targets(self.corpus.topics) if "opinions" in sentences else examples

    def fit_teacher(self) -> Teacher:
        """Learn spans from people's labels first, and then all outputs from the model's labels."""
        recipe = self.recipe
        topic_count = len(self.corpus.topics)
        teacher = Teacher(recipe.encoder_name, self.tokens.word_types, topic_count)
        if self.checkpoint.exists():
            teacher.load_state_dict(torch.load(self.checkpoint))
        else:
            if recipe.span_schedule:
                fit_network(teacher, [self.build_examples(self.corpus.people_labelled)], recipe.span_schedule)
            fit_network(teacher, [self.labelled], recipe.teacher_schedule)
            self.checkpoint.parent.mkdir(parents=True, exist_ok=True)
            torch.save(teacher.state_dict(), self.checkpoint)
        teacher.encoder.bfloat16()
        return teacher

    def label_sentences(self, teacher: Teacher) -> list[Examples]:
        """Return the unlabelled sentences and their substituted copies, with the teacher's outputs as targets."""
        sentences = self.corpus.unlabelled
        if self.recipe.unlabelled_count:
            sentences = datasets.sample_reviews(sentences, self.recipe.unlabelled_count)
        original = self.build_examples(sentences)
        copies = []
        if copy_count := self.recipe.substituted_copy_count:
            substitutes = find_substitutes(self.corpus.common_words, self.tokens.word_types)
            copies = [substitute_words(original, substitutes, seed) for seed in range(copy_count)]
        return [
            replace(examples, targets=to_probabilities(predict_logits(teacher, examples)))
            for examples in (original, *copies)
        ]

    def fit_student(self, teacher_labelled: list[Examples]) -> Student:
        corpus = self.corpus
        word_counts = np.bincount(self.tokens.word, minlength=len(self.tokens.word_types))
        student = Student(extract_word_features(self.tokens), word_counts, corpus.common_words, len(corpus.topics))
        fit_network(student, [*teacher_labelled, self.labelled], self.recipe.student_schedule)
        return student

    def tune_student(self, student: Student) -> None:
        """Stress the constructions that real reviews seldom have, and that the teacher often misreads."""
        written = self.build_examples(self.corpus.labelled.filter("is_written"))
        student.feature_dropout = _TUNING_FEATURE_DROPOUT
        repeats = [written] * self.recipe.written_repeat_count
        fit_network(student, [self.labelled, *repeats], self.recipe.tuning_schedule)


def distill_opinion_model(data_directory: Path, work_directory: Path) -> dict[str, Array]:
    """Train the teacher and the student on the files in `data_directory`, and return the student's weights."""
    corpus = Corpus.from_directory(data_directory)
    distillation = Distillation(corpus, GPU_RECIPE if DEVICE.type == "cuda" else CPU_RECIPE, work_directory)
    teacher_labelled = distillation.label_sentences(distillation.fit_teacher())
    student = distillation.fit_student(teacher_labelled)
    distillation.tune_student(student)
    return student.export_weights(corpus.topics)
