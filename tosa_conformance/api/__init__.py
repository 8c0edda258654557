"""The public functions, which wire the layers together."""
