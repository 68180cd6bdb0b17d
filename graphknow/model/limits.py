"""The stated limits. docs/guarantees.md lists them; input beyond one raises LimitExceeded at once."""

RECORD_BYTES = 16 * 2**20
RECORD_VALUES = 250_000
NESTING = 64
KEY_LENGTH = 1024
IRI_LENGTH = 4096
INTEGER_DIGITS = 4000
EXPANDED_BYTES = 256 * 2**20

QUERY_LENGTH = 2**20
QUERY_NESTING = 64
QUERY_OPERATORS = 2000

RULE_BYTES = 4 * 2**20
