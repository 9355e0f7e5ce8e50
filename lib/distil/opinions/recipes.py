"""How much to train, with and without a GPU."""

from typing import NamedTuple

from distil.opinions.training import Schedule


class Recipe(NamedTuple):
    encoder_name: str
    span_schedule: Schedule | None  # the teacher, on people's labels, which have no topics
    teacher_schedule: Schedule
    unlabelled_count: int | None  # the sentences that the teacher labels; None is all
    substituted_copy_count: int  # further copies of those sentences, with some words replaced
    student_schedule: Schedule
    # The student again, on the labelled sentences, with the written hard cases repeated.
    tuning_schedule: Schedule = Schedule(epoch_count=1, batch_token_count=2048, learning_rate=2e-3)
    written_repeat_count: int = 30


GPU_RECIPE = Recipe(
    encoder_name="FacebookAI/roberta-large",
    span_schedule=Schedule(epoch_count=1, batch_token_count=2048, learning_rate=2e-5),
    teacher_schedule=Schedule(epoch_count=4, batch_token_count=2048, learning_rate=2.5e-5),
    unlabelled_count=None,
    substituted_copy_count=2,
    student_schedule=Schedule(epoch_count=6, batch_token_count=24_576, learning_rate=5e-3),
)
# The shipped model's recipe.
CPU_RECIPE = Recipe(
    encoder_name="sentence-transformers/all-MiniLM-L6-v2",
    span_schedule=None,
    teacher_schedule=Schedule(epoch_count=4, batch_token_count=1024, learning_rate=1.5e-4),
    unlabelled_count=280_000,
    substituted_copy_count=0,
    student_schedule=Schedule(epoch_count=3, batch_token_count=4096, learning_rate=5e-3),
)
