"""The list of roles."""

from dataclasses import replace

import pandas as pd

from labelaudit.encoding.roles.category import CategoryEncoder
from labelaudit.encoding.roles.date import DateEncoder
from labelaudit.encoding.roles.embedding import EmbeddingEncoder
from labelaudit.encoding.roles.number import NumberEncoder
from labelaudit.encoding.roles.role import Column, ColumnEncoder, ColumnSample, Context
from labelaudit.encoding.roles.text import SentenceEncoder, TextEncoder

# A column has the first role that recognises it.
ROLES: dict[str, type[EmbeddingEncoder | NumberEncoder | CategoryEncoder | TextEncoder]] = {
    "embedding": EmbeddingEncoder,
    "number": NumberEncoder,
    "date": DateEncoder,
    "category": CategoryEncoder,
    "text": TextEncoder,
}


def find_role(column: pd.Series, asked: str | None, day_first: bool | None, decimal: str) -> Column:
    """The role of a column, from a sample indexed by row position, or the one that was `asked`."""
    cells = ColumnSample(str(column.name), column, asked is not None, day_first, decimal)
    if asked is None:
        return next(filter(None, (role.recognise(cells) for role in ROLES.values())))
    found = ROLES[asked].recognise(cells)
    if found is None or found.role != asked:
        raise ValueError(f"roles makes {cells.name!r} {asked!r}, but no cell can be read that way.")
    return replace(found, why=f"as asked; {found.why}")


def make_encoder(column: Column, context: Context) -> ColumnEncoder:
    if column.role == "text" and context.text_model is not None:
        return SentenceEncoder(column, context)
    return ROLES[column.role](column, context)
