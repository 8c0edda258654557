"""Runs a graph in NumPy, to find the faults that depend on data."""
