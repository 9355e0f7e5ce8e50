"""Run the stages, and publish their results."""
