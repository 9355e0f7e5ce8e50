"""The engines (Spark, or Sail in this process), and the one adapter between their DataFrames and Arrow kernels."""
