"""Advice that looks for the mistake behind a fault."""
