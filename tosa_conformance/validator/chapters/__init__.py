"""The rules that are written by hand, in a file for each chapter of the specification."""
