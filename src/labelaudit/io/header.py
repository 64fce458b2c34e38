"""Find the header in the first rows of a grid of cells that a person has laid out."""

import re
from collections.abc import Callable, Sequence
from statistics import median_low

Grid = Sequence[Sequence[object]]
NameTest = Callable[[str], bool]

HEAD_ROWS = 200
TITLE_ROWS = 20
COMMENT = ("#", "//", "%")
NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?")
NO_HEADER = (
    "If it has no header, pass header=False (--no-header), and name columns by their number, as "
    "in 'column 2'."
)


def check_header(header: object) -> None:
    if header is not None and header is not False and not (isinstance(header, int) and header > 0):
        raise ValueError(
            "header must be the number of the header's line, counted from 1, or False for a file "
            f"without one, not {header!r}."
        )


def find_header(rows: Grid, is_expected: NameTest, version: int) -> int:
    """The index of the header among the first rows of a file, below any title or notes."""
    filled = [[str(cell).strip() for cell in row if not is_blank(cell)] for row in rows]
    used = [index for index, cells in enumerate(filled) if cells]
    if not used:
        raise ValueError("The file is empty.")
    typical = median_low(len(filled[index]) for index in used[len(used) // 2 :])
    wide = [index for index in used if 2 * len(filled[index]) > typical]
    first = next((index for index in wide if extent(rows[index]) >= typical), wide[0])
    named = [index for index in wide if any(map(is_expected, filled[index]))]
    if version > 1 and (below := _header_below_comments(filled, named)):
        return below
    if not named or named[0] <= first:
        return named[0] if named else first
    # Further down, a name that recurs or stands among numbers is a value and not a header.
    among_numbers = any(cell.lstrip("-").replace(".", "").isdigit() for cell in filled[named[0]])
    return first if among_numbers or len(named) > 1 or named[0] > first + TITLE_ROWS else named[0]


def lacks_header(rows: Grid, is_expected: NameTest, where: str) -> bool:
    """Whether the first of `rows` is data, and the expected column is named by its number.

    A value of that row given as the column's name is an error, since the row would be lost.
    """
    first, *others = [["" if is_blank(cell) else str(cell).strip() for cell in row] for row in rows]
    # Files that were joined end to end repeat their header, and its byte-order mark.
    below = [row for row in others if [cell.lstrip('\ufeff"') for cell in row] != first]
    columns = [{row[at] for row in below if at < len(row)} - {""} for at in range(len(first))]
    if not _looks_like_data(first, columns):
        return False
    for cell, values in zip(first, columns, strict=True):
        if cell and is_expected(cell):
            if cell in values or NUMBER.fullmatch(cell):
                raise ValueError(
                    f"{where} looks like data, and {cell!r} like one of its values. {NO_HEADER} If "
                    "that is the header, give its number as header= (--header)."
                )
            return False
    return any(cell and is_expected(f"column {number}") for number, cell in enumerate(first, 1))


def extent(row: Sequence[object]) -> int:
    """The length of a row up to its last filled cell."""
    return next((n for n in range(len(row), 0, -1) if not is_blank(row[n - 1])), 0)


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _header_below_comments(filled: list[list[str]], named: list[int]) -> int | None:
    """The first row that is no comment, if it alone repeats a name that a comment has."""
    plain = [at for at, cells in enumerate(filled) if cells and not cells[0].startswith(COMMENT)]
    if not plain or plain[0] not in named or any(map(NUMBER.fullmatch, filled[plain[0]])):
        return None
    repeats = (filled[at][1:] == filled[plain[0]][1:] for at in named if at > plain[0])
    return plain[0] if all(repeats) else None


def _looks_like_data(row: list[str], columns: list[set[str]]) -> bool:
    """Whether no cell stands out from its column, as a word does above numbers or sentences."""
    names = list(filter(None, row))
    numbered = [list(map(str, range(start, start + len(names)))) for start in (0, 1)]
    if len(names) > 1 and names in numbered:  # pandas names an array's columns so
        return False
    pairs = [(cell, values) for cell, values in zip(row, columns, strict=True) if cell and values]
    return bool(pairs) and all(_shape(cell) in map(_shape, values) for cell, values in pairs)


def _shape(cell: str) -> str:
    return "number" if NUMBER.fullmatch(cell) else "words" if " " in cell else "word"
