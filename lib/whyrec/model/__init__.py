"""PETER in PyTorch: the network, its training and its decoding. No Spark and no MLflow."""

import os

# Must be set before torch loads OpenMP. On a busy host, spin-waiting threads starve each other of CPU time.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
