"""The limits that docs/reference/guarantees.md lists. Input beyond one raises LimitExceeded at once."""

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
# In a worker process. The time applies to a query that is sent there without a timeout of its own.
QUERY_MEMORY = 2 * 2**30
RISKY_QUERY_SECONDS = 60

# A batch this large starts loading into the graph at once, while its writer prepares the next.
FOLLOWED_RECORDS = 5000

# In one graph.
PREFIXES = 1000

RULE_BYTES = 4 * 2**20
