"""Serve queries from a release without a JVM. The stage `recommend` uses the same `Explainer`."""
