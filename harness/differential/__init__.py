"""Sound and mutated graphs, judged by us, by tosa-opt and by the reference model."""
