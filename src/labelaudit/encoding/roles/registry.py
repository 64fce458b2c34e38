"""The list of roles."""

from dataclasses import replace
from typing import Any

import pandas as pd

from labelaudit.encoding.roles.category import CategoryEncoder
from labelaudit.encoding.roles.date import DateEncoder
from labelaudit.encoding.roles.embedding import EmbeddingEncoder
from labelaudit.encoding.roles.image import ImageEncoder
from labelaudit.encoding.roles.number import NumberEncoder
from labelaudit.encoding.roles.own import OwnEncoder
from labelaudit.encoding.roles.role import Column, ColumnEncoder, ColumnSample, Context, ImageSource
from labelaudit.encoding.roles.text import SentenceEncoder, TextEncoder

# A column has the first role that recognises it.
ROLES: dict[
    str, type[ImageEncoder | EmbeddingEncoder | NumberEncoder | CategoryEncoder | TextEncoder]
] = {
    "image": ImageEncoder,
    "embedding": EmbeddingEncoder,
    "number": NumberEncoder,
    "date": DateEncoder,
    "category": CategoryEncoder,
    "text": TextEncoder,
}


def find_role(
    column: pd.Series,
    asked: str | None,
    day_first: bool | None,
    decimal: str,
    images: ImageSource | None = None,
) -> Column:
    """The role of a column, from a sample indexed by row position, or the one that was `asked`."""
    cells = ColumnSample(str(column.name), column, asked is not None, day_first, decimal, images)
    if asked is None:
        return next(filter(None, (role.recognise(cells) for role in ROLES.values())))
    found = ROLES[asked].recognise(cells)
    if found is None or found.role != asked:
        raise ValueError(f"roles makes {cells.name!r} {asked!r}, but no cell can be read that way.")
    return replace(found, why=f"as asked; {found.why}")


def make_encoders(
    columns: list[Column], context: Context, own: Any
) -> tuple[list[Column], list[ColumnEncoder]]:
    """The columns, with any that gave no feature left out, and the encoders of the used ones."""
    if own is not None:
        why = "images, which the encoder is given only if roles names them"
        paths = {c.name for c in columns if c.role == "image" and not c.why.startswith("as asked")}
        columns = [Column(c.name, "id", why) if c.name in paths else c for c in columns]
        usable = [column for column in columns if column.used or column.role == "constant"]
        return columns, [OwnEncoder(own, usable, context.sample)]
    made = [make_encoder(column, context) for column in columns if column.used]
    why = "no word occurs in more than one row"
    empty = {encoder.name: Column(encoder.name, "id", why) for encoder in made if not encoder.width}
    return [empty.get(c.name, c) for c in columns], [encoder for encoder in made if encoder.width]


def make_encoder(column: Column, context: Context) -> ColumnEncoder:
    if column.role == "text" and context.text_model is not None:
        return SentenceEncoder(column, context)
    return ROLES[column.role](column, context)
