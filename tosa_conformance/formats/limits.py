"""How much the formats take. Past a limit they refuse at once; docs/inputs.md lists them."""

# Level none allows 256 nested control-flow operators, inside a module and a function.
MAX_NESTING = 1024
MAX_OPERATIONS = 2_000_000
MAX_RANK = 1024  # also the length of a !tosa.shape
MAX_NUMBER_LENGTH = 400  # characters in one number; the largest f64 takes 309 written out
MAX_EXPANDED_BYTES = 1 << 34  # of all splats together, in a format that has none

TOO_DEEP = f"regions nest more than {MAX_NESTING} deep, which is the limit"
TOO_MANY = f"the graph has more than {MAX_OPERATIONS:,} operations, which is the limit"
RANK_TOO_HIGH = f"a type has more than {MAX_RANK} dimensions, which is the limit"
