"""The state of a command that writes to a store: its lease, the exclusions and the rejected models."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from whyrec.config.sections import Config, Mlflow
from whyrec.engine.selection import EngineSelector
from whyrec.exclusions.recording import record_exclusions
from whyrec.store.exclusions import Exclusions, read_exclusions
from whyrec.store.leases import Lease
from whyrec.store.releases import Store
from whyrec.store.results import Result
from whyrec.store.verdicts import read_rejected_models

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@dataclass(frozen=True)
class Job:
    store: Store
    lease: Lease
    partitions: int | None
    exclusions: Exclusions
    new_exclusions: Exclusions  # those that this job has added to the store
    rejected_models: frozenset[str]  # the fingerprints of the trainings that the gate has rejected
    spark: "SparkSession | None" = None  # the session of the user's DataFrames
    mlflow: Mlflow = field(default_factory=Mlflow)
    engine_selector: EngineSelector = field(default_factory=EngineSelector)

    @classmethod
    @contextmanager
    def start(
        cls, store: Store, config: Config, spark: "SparkSession | None" = None, spark_feature: str | None = None
    ) -> Iterator["Job"]:
        """Acquire a lease and yield the job. `config.exclude` is recorded permanently, even if the job fails."""
        store.prepare()
        exclusions, new_exclusions = record_exclusions(store, config.exclude)
        with Lease.acquire(store) as lease:
            yield cls(
                store,
                lease,
                config.spark.partitions,
                exclusions,
                new_exclusions,
                read_rejected_models(store),
                spark,
                config.mlflow,
                EngineSelector(config.spark.engine, spark, spark_feature),
            )

    def reload_shared_state(self) -> "Job":
        """Return a copy with the current exclusions and rejected models, which concurrent jobs may change."""
        return replace(self, exclusions=read_exclusions(self.store), rejected_models=read_rejected_models(self.store))

    def find_result(self, stage: str, fingerprint: str) -> Result | None:
        """Return the committed result with `fingerprint`, if any. In either case, protect its key from gc."""
        key = f"{stage}-{fingerprint}"
        self.lease.hold_output(key)
        return self.store.find_result(key)
