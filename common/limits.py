"""The stated limits on input. docs/limits.md lists them for users."""

MAX_K = 1_000
MAX_ID_LENGTH = 512
MAX_TITLE_LENGTH = 4_096
MAX_BODY_BYTES = 8 * 2**20
MAX_IDS = 100_000  # in one list of friends, items, exclusions or allowed items
MAX_CATEGORIES = 1_000
MAX_INTERACTIONS = 10_000
MAX_BATCH_USERS = 1_000
MAX_BATCH_ITEMS = 100_000  # users times k
MAX_PAGED_ITEMS = 5_000
MAX_ITEMS_AT_ONCE = 10_000
MAX_NEW_ITEMS = 2_000_000  # that a worker serves beyond its model's
MAX_NEW_USERS = 2_000_000  # whose likes count for others before the next training

MAX_LINE_BYTES = 16 * 2**20  # in an input file
MAX_EXPANSION = 200  # a compressed file may grow this many times over, or to MAX_LINE_BYTES
MAX_SECONDS_AHEAD = 86_400  # how far in the future a time may be: more than any zone's offset
