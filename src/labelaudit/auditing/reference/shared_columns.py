"""Find the reference's columns in a table, and read them as that table writes them."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.auditing.table_fit import TableFit
from labelaudit.core.strings import fold
from labelaudit.encoding.cell_text import GAP_WORDS, PROBE, distinct_texts
from labelaudit.encoding.date_style import DateStyle
from labelaudit.encoding.number_style import NumberStyle, holds_numbers
from labelaudit.encoding.roles.number import NumberEncoder
from labelaudit.encoding.roles.own import OwnEncoder
from labelaudit.encoding.roles.role import Column, ColumnEncoder
from labelaudit.encoding.selection import Selection
from labelaudit.encoding.table_encoder import TableEncoder
from labelaudit.io.table import Table

# A column with no value counts as missing, if so many were to be expected.
EXPECTED_VALUES = 10


def own_name(table: Table, name: Any) -> str | None:
    """What a table calls a column, if it has it."""
    try:
        return table.column(name)
    except ValueError:
        return None


def columns_like(
    fit: TableFit, table: Table, selection: Selection, sample: pd.DataFrame, day_first: bool | None
) -> list[Column]:
    """The table's columns in the roles that they have in the reference."""
    found = {name: Column(name, "ignored", "not in the reference") for name in table.columns}
    for column in fit.columns:
        if (name := own_name(table, column.name)) is None:
            continue
        if column.role == "label":
            column = Column(name, "ignored", "the reference's label")
        if column.used and not _has_values(column, sample[name], fit.job.sample[column.name]):
            column = Column(name, "ignored", "has no value that can be read as the reference's")
        style = column.style and _style(column.style, sample[name], day_first)
        why = column.why if column.role == "ignored" else f"in the reference: {column.why}"
        found[name] = replace(column, name=name, style=style, why=why)
    asked = {name: selection.settled[name] for name in selection.reserved_or_ignored}
    return list((found | asked).values())


@dataclass(frozen=True)
class SharedColumns:
    table: Table
    columns: list[Column]  # as `columns_like` gives them

    def missing(self, fit: TableFit) -> list[str]:
        """The columns that a fit uses, and the table cannot supply."""
        used = {column.name for column in self.columns if column.used}
        return [c.name for c in fit.columns if c.used and own_name(self.table, c.name) not in used]

    def encoder(self, fitted: TableEncoder) -> TableEncoder:
        columns = {column.name: column for column in self.columns}

        def adapted(encoder: ColumnEncoder) -> ColumnEncoder:
            if isinstance(encoder, OwnEncoder):
                return encoder
            encoder, column = copy(encoder), columns[self.table.column(encoder.name)]
            encoder.name = column.name
            if isinstance(encoder, NumberEncoder) and column.style:
                encoder.style = column.style
            return encoder

        return fitted.with_encoders({p.encoder.name: adapted(p.encoder) for p in fitted.parts})


def _style(
    fitted: NumberStyle | DateStyle, cells: pd.Series, day_first: bool | None
) -> NumberStyle | DateStyle:
    """The cells' own style. The reference's settles what they leave open."""
    if holds_numbers(cells) and isinstance(fitted, NumberStyle):
        return NumberStyle()
    texts = distinct_texts(cells)[1]
    if isinstance(fitted, NumberStyle):
        own = NumberStyle.of(list(map(fold, texts[:: 1 + len(texts) // PROBE])), fitted.decimal)
        return replace(own, units=tuple((dict(own.units) | dict(fitted.units)).items()))
    dates = DateStyle.of(texts, day_first)
    return DateStyle.of(texts, fitted.day_first) if dates.ambiguous and fitted.settled else dates


def _has_values(column: Column, cells: pd.Series, fitted: pd.Series) -> bool:
    if _share_filled(column, cells, column.style and _style(column.style, cells, None)):
        return True
    return _share_filled(column, fitted, column.style) * len(cells) < EXPECTED_VALUES


def _share_filled(column: Column, cells: pd.Series, style: NumberStyle | DateStyle | None) -> float:
    if style is not None:
        return float(np.isfinite(style.read(cells)).mean())
    if column.role not in ("category", "text"):
        return float(cells.notna().mean())
    places, texts = distinct_texts(cells)
    return float(np.array([fold(text[:20]) not in GAP_WORDS for text in texts])[places].mean())
