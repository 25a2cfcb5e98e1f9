"""Accuracy and speed, measured beside other methods. Run as ``python -m benchmarks.NAME``."""
