"""Record results and models in MLflow."""
