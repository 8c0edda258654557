"""The rules about an operation's place: in its block, its function and its module."""
