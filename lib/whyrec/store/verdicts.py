"""The gate's verdicts. Each applies to all results of one training, identified by its fingerprint."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

from whyrec.io import filesystem
from whyrec.store.releases import Store


class Verdict(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    promoted: bool
    reasons: list[str]  # against the model; a promoted model has some only if it was forced
    candidate: dict[str, float]
    champion: dict[str, float] | None

    @property
    def summary(self) -> str:
        return "; ".join(self.reasons)


def _find_verdict_paths(store: Store) -> dict[str, Path]:
    """Return the files by model fingerprint. Version 0.1's have a suffix and sort first, so later ones replace them."""
    return {
        path.stem.split("-")[1]: path for path in sorted(store.data_directory.glob("verdicts/train-*.json"), key=str)
    }


def write_verdict(store: Store, model: str, verdict: Verdict) -> None:
    filesystem.write_text(store.data_directory / "verdicts" / f"train-{model}.json", verdict.model_dump_json(indent=2))


def read_verdicts(store: Store) -> dict[str, Verdict]:
    return {model: Verdict.model_validate_json(path.read_bytes()) for model, path in _find_verdict_paths(store).items()}


def read_rejected_models(store: Store) -> frozenset[str]:
    return frozenset(model for model, verdict in read_verdicts(store).items() if not verdict.promoted)
