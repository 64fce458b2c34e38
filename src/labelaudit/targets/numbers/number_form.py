"""How a column writes its numbers, so that a suggestion can be written like the others."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.records import Array
from labelaudit.targets.numbers.notation import Notation

MOST_DECIMALS, EVERY_DECIMAL = 12, 300
# Suggestions get the decimals that this share of the labels make do with.
USUAL = 0.9
_AROUND = re.compile(r"[-−+]?([^\d.,(+−-]*)[-−]?[\d.,'\s’]*\d(?:[eE][-+]?\d+)?([^\d)]*)")


@dataclass(frozen=True)
class NumberForm:
    decimals: int
    dtype: Any = None  # of the column; None for plain floats
    cells: Mapping[float, Any] = field(default_factory=dict)  # how the column has each value
    whole: bool = False  # the column can hold nothing but whole numbers
    exact: bool = False  # it holds decimals, not floats
    notation: Notation = field(default_factory=Notation)
    around: tuple[str, str] | None = None  # for text: what stands before and after the digits
    factor: float = 1.0  # what that multiplies the digits by, as % does

    @classmethod
    def of(cls, numbers: Array) -> "NumberForm":
        known = numbers[~np.isnan(numbers)]
        for decimals in range(MOST_DECIMALS):
            exact = np.isclose(known.round(decimals), known, rtol=1e-7, atol=0)
            if exact.sum() >= USUAL * len(exact):
                return cls(decimals)
        return cls(EVERY_DECIMAL)

    def of_column(
        self,
        values: Array,
        cells: Sequence[Any],
        dtype: Any,
        decimal: str,
        read: Callable[[str], float],
    ) -> "NumberForm":
        """The form of a column with these distinct `cells`, commonest first, and their `values`."""
        texts = [cell.strip() for cell in cells[:1000] if isinstance(cell, str)]
        found = Counter(m.groups() for text in texts if (m := _AROUND.fullmatch(text)))
        around = found.most_common(1)[0][0] if found else ("", "")
        factor = read("1".join(around))
        around, factor = (around, factor) if factor > 0 else (("", ""), 1.0)
        exact = all(isinstance(cell, Decimal) for cell in cells)
        written = [f"{cell:f}" for cell in cells[:1000]] if exact else texts
        return replace(
            self,
            dtype=dtype,
            cells=dict(zip(values[::-1].tolist(), cells[::-1], strict=True)),
            whole=all(isinstance(cell, int) for cell in cells),
            exact=exact,
            notation=Notation.of(written, decimal),
            factor=factor,
            around=(around[0], around[1]) if 2 * len(texts) > len(cells[:1000]) else None,
        )

    def rounded(self, numbers: Array) -> Array:
        return self._as_written(numbers.round(self.decimals)) + 0.0

    def repaired(self, numbers: Array) -> Array:
        """Products with a power of ten, without the stray digits that floats give them."""
        exact = _tidy(numbers)
        return self._as_written(exact if self.decimals else exact.round())

    def _as_written(self, numbers: Array) -> Array:
        """With no more digits than a column of fixed decimals writes."""
        if self.notation.places is None:
            return numbers
        return _tidy(self.notation.rounded(numbers / self.factor) * self.factor)

    def cell(self, number: float) -> Any:
        """The number as the column would hold it."""
        if number != number:
            return None
        if number in self.cells:
            return self.cells[number]
        if self.exact:
            return Decimal("-" * (number < 0) + self.notation.write(abs(number)))
        if self.around is None:
            return int(number) if self.whole and number % 1 == 0 else number
        size = abs(number) if self.factor == 1 else float(f"{abs(number) / self.factor:.15g}")
        digits = self.notation.write(size)
        return f"{'-' * (number < 0)}{self.around[0]}{digits}{self.around[1]}"

    def show(self, numbers: Array) -> pd.Series:
        if self.dtype is None:
            return pd.Series(numbers)
        places, distinct = pd.factorize(numbers, use_na_sentinel=False)
        cells = pd.Series([self.cell(number) for number in distinct.tolist()], dtype=object)
        if self.around is None:
            cells = (
                cells.astype("Int64")
                if self.whole and cells.isna().any()
                else cells.infer_objects()
            )
        return cells.take(places).reset_index(drop=True)

    def brief(self, number: float) -> str:
        """The number in a sentence, with four digits or so."""
        size = int(np.floor(np.log10(abs(number)))) if number else 0
        if not -5 < size < 15:
            return f"{number:.4g}"
        text = f"{number:.{max(0, min(3 - size, self.decimals + 1))}f}"
        return text.rstrip("0").rstrip(".") if "." in text else text


def _tidy(numbers: Array) -> Array:
    return np.array([float(f"{number:.14g}") for number in numbers.tolist()])
