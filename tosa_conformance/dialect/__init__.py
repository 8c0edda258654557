"""What TOSA's operators are and do: tables, shapes, kernels, and what is known of a value."""
