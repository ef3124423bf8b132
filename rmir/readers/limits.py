"""Input size limits. Every limit is far above the size of real news data."""

MAX_ROW_BYTES = 20_000_000  # one story with all its fields
MAX_NESTING_DEPTH = 100  # levels of nested lists and objects
DECOMPRESSION_ALLOWANCE_BYTES = 32_000_000
MAX_COMPRESSION_RATIO = 500  # applies beyond the allowance; news compresses 3 to 10 times
MAX_WORKBOOK_BYTES = 1_000_000_000  # a workbook is loaded into memory
WORKBOOK_MEMORY_ALLOWANCE_BYTES = 300_000_000
MAX_WORKBOOK_MEMORY_RATIO = 40  # applies beyond the allowance, to the size of the file
LINE_COUNT_ALLOWANCE = 1_200_000  # more than the rows of a sheet
MAX_LINES_PER_BYTE = 2  # of a compressed file, beyond the allowance
MAX_COLUMNS = 20_000  # more than the columns of a sheet
MAX_COLUMN_NAME_LENGTH = 1000
MISSING_CELL_ALLOWANCE = 100_000  # cells omitted at the ends of a table's rows
MAX_MISSING_CELL_RATIO = 100  # applies beyond the allowance, to the cells that are present
MAX_FEED_BYTES = 100_000_000
MAX_SHEET_CELLS = 30_000_000  # from A1 to the last used cell

ROW_SIZE_MESSAGE = (
    f"the row is longer than {MAX_ROW_BYTES // 10**6} MB, the limit for one story. Split or "
    "truncate it."
)
NESTING_DEPTH_MESSAGE = (
    f"the row's values are nested too deeply (over {MAX_NESTING_DEPTH} levels). Flatten or "
    "remove them."
)
COMPRESSION_RATIO_MESSAGE = (
    f"the file decompresses to over {MAX_COMPRESSION_RATIO} times its size, which exceeds the "
    "limit. If you trust it, decompress it first."
)
WORKBOOK_SIZE_MESSAGE = (
    f"the workbook exceeds the limit of {MAX_WORKBOOK_BYTES // 10**9} GB uncompressed. Save it "
    "as CSV."
)
WORKBOOK_MEMORY_MESSAGE = (
    f"the workbook's cells exceed the memory limit of {WORKBOOK_MEMORY_ALLOWANCE_BYTES // 10**6} "
    f"MB plus {MAX_WORKBOOK_MEMORY_RATIO} times its size. Delete repeated or distant cells, or "
    "save it as CSV."
)
LINE_COUNT_MESSAGE = (
    f"the file exceeds the limit of {LINE_COUNT_ALLOWANCE:,} rows plus {MAX_LINES_PER_BYTE} per "
    "compressed byte. Remove its blank or repeated rows."
)
COLUMN_COUNT_MESSAGE = (
    f"the row exceeds the limit of {MAX_COLUMNS:,} columns. Put each story in its own row."
)
MISSING_CELL_MESSAGE = (
    f"the rows omit over {MISSING_CELL_ALLOWANCE:,} cells plus {MAX_MISSING_CELL_RATIO} for each "
    "one that they have, which exceeds the limit. Remove the unused columns from the header."
)


def exceeds_compression_ratio(uncompressed_size: int, compressed_size: int) -> bool:
    """Return whether `uncompressed_size` is past the limit for `compressed_size`, in bytes."""
    return (
        uncompressed_size > DECOMPRESSION_ALLOWANCE_BYTES + MAX_COMPRESSION_RATIO * compressed_size
    )


def exceeds_line_count(line_count: int, compressed_size: int) -> bool:
    """Return whether `line_count` is past the limit for `compressed_size` bytes."""
    return line_count > LINE_COUNT_ALLOWANCE + MAX_LINES_PER_BYTE * compressed_size


def exceeds_nesting_depth(value: object) -> bool:
    """Return whether `value` nests lists and dicts deeper than `MAX_NESTING_DEPTH`."""
    level = [value]
    for _ in range(MAX_NESTING_DEPTH + 1):
        containers = [node for node in level if isinstance(node, dict | list)]
        if not containers:
            return False
        level = [
            child
            for node in containers
            for child in (node.values() if type(node) is dict else node)
        ]
    return True
