"""Measurements and long-running comparisons. Run each as `python -m benchmarks.NAME`."""
