"""What tests and benchmarks share: other projects' tools as oracles, and makers of graphs."""
