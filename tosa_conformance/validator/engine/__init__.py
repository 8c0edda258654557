"""Runs a set of rules over a graph, and caches what each rule's declaration allows."""
