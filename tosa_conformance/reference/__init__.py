"""Rules and operators in words and examples."""
