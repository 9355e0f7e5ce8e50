"""Check, before a run starts, that the libraries that the `annotate` settings need are installed."""

from importlib.util import find_spec

from whyrec.config.sections import Annotate
from whyrec.util.errors import UserError


def validate_settings(settings: Annotate) -> None:
    if settings.spacy_model and not find_spec("spacy"):
        raise UserError("annotate.spacy_model needs an extra: pip install '.[spacy]' in whyrec's directory.")
    if settings.spark_nlp_pipeline and not find_spec("sparknlp"):
        raise UserError("annotate.spark_nlp_pipeline needs the package spark-nlp, and its jar. See docs/annotator.md.")
