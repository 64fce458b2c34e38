"""How a column writes its numbers, so that a suggestion can be written like the others."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.records import Array
from labelaudit.targets.numbers.affixes import Affixes
from labelaudit.targets.numbers.notation import Notation

MOST_DECIMALS, EVERY_DECIMAL = 12, 300
# Suggestions get the decimals that this share of the labels make do with.
USUAL = 0.9


@dataclass(frozen=True)
class NumberForm:
    decimals: int
    dtype: Any = None  # of the column; None for plain floats
    cells: Mapping[float, Any] = field(default_factory=dict)  # how the column has each value
    whole: bool = False  # the column can hold nothing but whole numbers
    exact: bool = False  # it holds decimals, not floats
    notation: Notation = field(default_factory=Notation)
    text: bool = False  # it holds text
    affixes: Affixes = field(default_factory=Affixes)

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
        *,
        timed: bool = False,
    ) -> "NumberForm":
        """The form of a column with these distinct `cells`, commonest first, and their `values`.

        With `timed`, its plain numbers are times without their first field.
        """
        texts = [cell.strip() for cell in cells[:1000] if isinstance(cell, str)]
        exact = all(isinstance(cell, Decimal) for cell in cells)
        written = [f"{cell:f}" for cell in cells[:1000]] if exact else texts
        if timed:
            written = [text if ":" in text else f"0:{text}" for text in written]
        return replace(
            self,
            dtype=dtype,
            cells=dict(zip(values[::-1].tolist(), cells[::-1], strict=True)),
            whole=all(isinstance(cell, int) for cell in cells),
            exact=exact,
            notation=Notation.of(written, decimal, read("1:00:00")),
            text=2 * len(texts) > len(cells[:1000]),
            affixes=Affixes.of(texts, read),
        )

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the most that the column's type can hold."""
        if self._stored_as.kind in "iu":
            return np.iinfo(self._stored_as).min, np.iinfo(self._stored_as).max
        most = float(np.finfo(self._stored_as if self._is_narrow else float).max)
        return -most, most

    @property
    def scale(self) -> int | None:
        """How many decimals a decimal column holds."""
        exponents = {cell.as_tuple().exponent for cell in self.cells.values() if self.exact}
        return -exponents.pop() if len(exponents) == 1 else None

    @property
    def _stored_as(self) -> np.dtype[Any]:
        plain = getattr(self.dtype, "numpy_dtype", self.dtype)
        return plain if isinstance(plain, np.dtype) else np.dtype(object)

    @property
    def _is_narrow(self) -> bool:
        return self._stored_as in (np.float16, np.float32)

    def rounded(self, numbers: Array) -> Array:
        return self._as_written(numbers.round(self.decimals)) + 0.0

    def repaired(self, numbers: Array) -> Array:
        """Products with a power of ten, without the stray digits that floats give them."""
        exact = _tidy(numbers, np.finfo(self._stored_as).precision if self._is_narrow else 14)
        return self._as_written(exact if self.decimals else exact.round())

    def _as_written(self, numbers: Array) -> Array:
        """The nearest numbers that the column's type and notation can hold."""
        numbers = numbers.clip(*np.array(self.limits, float))
        if self._is_narrow:
            return numbers.astype(self._stored_as).astype(float)
        if self.notation.places is None:
            return self.notation.rounded(numbers)
        distinct, places = np.unique(numbers, return_inverse=True)
        factors = np.array([self.affixes.around(number).factor for number in distinct.tolist()])
        return _tidy(self.notation.rounded(distinct / factors) * factors)[places]

    def cell(self, number: float) -> Any:
        """The number as the column would show it."""
        if number != number:
            return None
        if self._is_narrow:  # 3.45, and not 3.450000047683716
            held = self.stored(number)
            return float(str(held) if held % 1 else held)
        if number in self.cells:
            return self.cells[number]
        if self.exact:
            return Decimal("-" * (number < 0) + self.notation.write(abs(number)))
        if not self.text:
            return int(Decimal(str(number))) if self.whole and number % 1 == 0 else number
        before, after, factor = self.affixes.around(number)
        size = abs(number) if abs(factor) == 1 else float(f"{abs(number / factor):.15g}")
        return before + self.notation.write(size) + after

    def stored(self, cell: Any) -> Any:
        """A cell as it will be read back from the column."""
        return self._stored_as.type(cell) if self._is_narrow else cell

    def show(self, numbers: Array) -> pd.Series:
        if self.dtype is None:
            return pd.Series(numbers)
        places, distinct = pd.factorize(numbers, use_na_sentinel=False)
        cells = pd.Series([self.cell(number) for number in distinct.tolist()], dtype=object)
        if not self.text:
            cells = (
                cells.astype("Int64")
                if self.whole and cells.isna().any()
                else cells.infer_objects()
            )
        return cells.take(places).reset_index(drop=True)

    def brief(self, number: float) -> str:
        """The number in a sentence, with four digits or so."""
        if self.notation.clock:
            time = self.notation.rounded(np.array([number]))[0]
            return "-" * int(time < 0) + self.notation.write(abs(time))
        size = int(np.floor(np.log10(abs(number)))) if number else 0
        if not -5 < size < 15:
            return f"{number:.4g}"
        text = f"{number:.{max(0, min(3 - size, self.decimals + 1))}f}"
        return text.rstrip("0").rstrip(".") if "." in text else text


def _tidy(numbers: Array, digits: int = 14) -> Array:
    return np.array([float(f"{number:.{digits}g}") for number in numbers.tolist()])
