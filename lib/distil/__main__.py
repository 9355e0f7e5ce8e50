"""python -m distil DATA WORK [MODEL]...: fit the models, or those named, and write them into the package."""

import logging
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
import typer

from distil import labels, sample, students
from distil.concepts import distill_concepts
from distil.opinions.distillation import distill_opinion_model
from whyrec.nlp import opinion_network, polarity, tagger
from whyrec.stages.key_points import concepts

SEAM_REVIEWS = 150_000


class Model(StrEnum):
    ANNOTATOR = auto()
    OPINIONS = auto()
    CONCEPTS = auto()


def rebuild_models(data: Path, work: Path, models: Annotated[list[Model] | None, typer.Argument()] = None) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("distil").setLevel(logging.INFO)
    models = models or list(Model)
    if Model.ANNOTATOR in models:
        reviews = sample.read_corpora(data / "corpora")
        seam_texts = reviews["text"].sample(min(SEAM_REVIEWS, len(reviews)), seed=0)
        labelled = labels.label_reviews(reviews, work)
        students.fit_tagger(labelled.tagged, seam_texts).write_parquet(tagger.MODEL_PATH, compression_level=19)
        judged = pl.concat([labelled.judged, labelled.relayed])
        students.fit_polarity(judged).write_parquet(polarity.MODEL_PATH, compression_level=19)
    if Model.OPINIONS in models:
        weights = distill_opinion_model(data, work)
        np.savez_compressed(opinion_network.MODEL, allow_pickle=False, **weights)
    if Model.CONCEPTS in models:
        distill_concepts(data).write_parquet(concepts.MODEL_PATH, compression_level=19)


typer.run(rebuild_models)
