"""The command's exit codes."""

CONFORMS = 0
DOES_NOT_CONFORM = 1
UNUSABLE = 2  # an input, the usage, the output or the memory
OUR_BUG = 70
# As a shell reports death by a signal: this plus its number.
SIGNALLED = 128
INTERRUPTED = 130
PIPE_CLOSED = 141
