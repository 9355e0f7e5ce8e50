"""Interpret the manifests of version 0.1, which are those whose field `model` is None."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from whyrec.store.results import Manifest


def get_model_fingerprint(manifest: "Manifest", training: "Manifest | None") -> str:
    """Return `manifest.model`, or infer it. `training` is the manifest of the stage `train` in the same release."""
    if manifest.model is not None:
        return manifest.model
    if manifest.stage == "recommend" and training:
        return get_model_fingerprint(training, None)
    return manifest.fingerprint if manifest.stage == "train" else manifest.inputs.get("model", "")


def get_applied_erasures(manifest: "Manifest") -> set[str]:
    """Return the digests of the users whom the result excludes. Version 0.1 left their words in the model."""
    if manifest.stage == "train" and manifest.model is None:
        return set()
    return set(manifest.forgotten)
