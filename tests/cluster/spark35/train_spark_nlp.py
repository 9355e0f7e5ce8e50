"""Save a Spark NLP pipeline whose tagger learns from whyrec's tagger: python train_spark_nlp.py DIRECTORY.

It replaces a pretrained pipeline, which would need a download. It tests the integration, not Spark NLP's accuracy.
"""

import sys
from pathlib import Path

import polars as pl
from pyspark.ml import Pipeline
from sparknlp.annotator import PerceptronApproach, SentenceDetector, Tokenizer
from sparknlp.base import DocumentAssembler
from sparknlp.training import POS

from whyrec import synthetic
from whyrec.config.sections import Annotate
from whyrec.engine.session import start_spark
from whyrec.nlp.annotator import annotate_texts
from whyrec.nlp.tokens import tokenize

PENN_TAGS = dict(zip("NPAVXRDIOCM.", "NN NNP JJ VB VB RB DT IN PRP CC CD .".split(), strict=True))
output_directory = Path(sys.argv[1])
spark = start_spark()
texts = [*synthetic.generate_corpus(guests=60)[0]["text"], *["The children loved the sandy beaches near Lisbon."] * 5]
sentences = annotate_texts(pl.Series(texts), Annotate())
tokens = tokenize(sentences["text"])
words = iter(tokens.word_types.gather(tokens.word))
lines = (" ".join(f"{next(words)}|{PENN_TAGS[tag]}" for tag in tags) for tags in sentences["tags"])
corpus = output_directory.with_suffix(".txt")
corpus.write_text("\n".join(lines))

stages = [
    DocumentAssembler().setInputCol("text").setOutputCol("document"),
    SentenceDetector().setInputCols("document").setOutputCol("sentence"),
    Tokenizer().setInputCols("sentence").setOutputCol("token"),
    PerceptronApproach().setInputCols("sentence", "token").setOutputCol("pos").setPosColumn("tags").setIterations(5),
]
Pipeline(stages=stages).fit(POS().readDataset(spark, str(corpus)).drop("document")).save(str(output_directory))
