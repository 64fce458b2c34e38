"""Tell why every row has one cell more than the header.

R's `write.table` gives its row names no heading. But a header may also lack its last name, and
rows may end in a separator. A wrong choice moves every name, the label's too, by one column.
"""

import re

from labelaudit.io.dialect import CsvRow
from labelaudit.io.header import NUMBER, NameTest, extent

# A heading that may well be that of a column of row names.
IDENTIFIER = re.compile(r"(?i:(?:.*[ _.-])?(?:id|index|key|name|no|nr|number|row)\.?)|.*I[dD]|#")
MAX_NAME_WORDS = 4


def has_row_names(rows: list[CsvRow], is_expected: NameTest, where: str) -> bool:
    """Whether each row below the first starts with a name that has no heading.

    It is an error if the rows can as well be read without.
    """
    header, *body = [row for row in rows if extent(row.unquoted)] or rows
    names = header.unquoted
    if len(body) > 10 and len(body[-1].cells) != len(names) + 1:
        body.pop()  # it may have been cut short, with the head of the file
    quoted = len(names) > 1 and all(cell.startswith('"') for cell in header.cells)
    if len(body) < 2 or {len(row.cells) for row in body} != {len(names) + 1}:
        return False
    if not (quoted or any(map(is_expected, names))) or any(map(is_expected, body[0].unquoted)):
        return False
    first, second, *_ = columns = list(zip(*(row.unquoted for row in body), strict=True))
    # R quotes row names whenever it quotes the header.
    if any(row.cells[0].startswith('"') != quoted for row in body) or not _could_be_names(first):
        return False
    numbered = all(map(str.isdecimal, first))
    has_bare_cells = any(cell[:1] not in '"' for row in body for cell in row.cells)
    if quoted and numbered and has_bare_cells:  # only R quotes these numbers and no others
        return True
    has_heading = IDENTIFIER.fullmatch(names[0])
    if any(columns[-1]):
        counts_up = numbered and sorted(first, key=int) == list(first)
        if (quoted or counts_up) and not has_heading:
            return True
    elif is_expected(names[-1]) or (has_heading and not _could_be_names(second)):
        return False  # with row names, there would be no labels, or ids that repeat
    raise ValueError(
        f"{where}: the header has {len(names)} names and each row {len(names) + 1} cells, so it is "
        "unclear which column has none. If the first holds row names, as R writes them, add a name "
        "at the start of the header. Otherwise add one at its end."
    )


def _could_be_names(cells: tuple[str, ...]) -> bool:
    """Whether the cells differ, and are neither measurements nor sentences."""
    if not all(cells) or len(set(cells)) < len(cells):
        return False
    if all(map(NUMBER.fullmatch, cells)):
        return all(map(str.isdecimal, cells))
    return 2 * sum(len(cell.split()) > MAX_NAME_WORDS for cell in cells) < len(cells)
