"""The progress file that training writes and that live tracking polls."""

from pydantic import BaseModel

STATUS_FILE = "status.json"  # in the stage's working directory


class TrainingStatus(BaseModel):
    step: int = 0
    curve: list[dict[str, float | None]] = []  # the rows of `training_curve` so far
    gauges: dict[str, float] = {}  # measured since the previous status
