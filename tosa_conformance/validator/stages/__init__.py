"""The checks that the specification's tables drive, for all operators alike."""
