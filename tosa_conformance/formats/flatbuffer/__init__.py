"""The .tosa FlatBuffer format."""
