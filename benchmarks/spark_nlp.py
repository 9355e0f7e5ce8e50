"""python -m benchmarks.spark_nlp PIPELINE: the stage `annotate` on instruments, by the shipped model and by Spark NLP.

It needs Spark NLP's jar, such as by PYSPARK_SUBMIT_ARGS. tests/cluster/spark35/train_spark_nlp.py makes a pipeline.
"""

import sys
import tempfile

import whyrec
from benchmarks.data import INSTRUMENTS
from whyrec.store.releases import Store

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        size = whyrec.run(INSTRUMENTS, out, last="ingest").table("reviews").collect()["text"].str.len_bytes().sum()
        for name, settings in {"shipped": {}, "Spark NLP": {"annotate.spark_nlp_pipeline": sys.argv[1]}}.items():
            whyrec.run(None, out, settings=settings, first="annotate", last="annotate")
            seconds = Store(out).require_published_release().results["annotate"].manifest.seconds
            print(f"{name}: {seconds:.1f} s, {size / 1e6 / seconds:.2f} MB a second")
