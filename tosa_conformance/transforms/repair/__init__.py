"""From a graph that fails to one that conforms and computes the same."""
