"""How a column writes its digits: grouped, with fixed decimals, or with an exponent."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from labelaudit.core.records import Array

T = TypeVar("T")
# Numbers that drop their final zeros have the most decimals nine times in ten, so it takes more.
FIXED = 0.97


@dataclass(frozen=True)
class Notation:
    decimal: str = "."
    group: str = ""  # what stands between thousands
    places: int | None = None  # the number of decimals, if it is fixed
    exponent: str = ""  # "e" or "E", if most numbers have one

    @classmethod
    def of(cls, texts: Sequence[str], decimal: str) -> "Notation":
        other = "," if decimal == "." else "."
        pattern = re.compile(
            rf"(\d+(?:([{other}'’\s])\d{{2,3}})*)(?:[{decimal}](\d+))?(?:([eE])[-+]?\d)?"
        )
        found = [match.groups("") for text in texts if (match := pattern.search(text))]
        groups = [group for whole, group, _, _ in found if len(whole) > 3]
        places = [len(fraction) for _, _, fraction, _ in found]
        exponent = _usual([letter for *_, letter in found], 0.5) or ""
        return cls(decimal, _usual(groups, 0.5) or "", _usual(places, FIXED) or None, exponent)

    def rounded(self, numbers: Array) -> Array:
        spec = f".{self.places}{'e' if self.exponent else 'f'}"
        return np.array([float(format(number, spec)) for number in numbers.tolist()])

    def write(self, size: float) -> str:
        """A number without its sign. Decimals are filled up, but never cut."""
        plain = np.format_float_scientific if self.exponent else np.format_float_positional
        digits, _, power = plain(size, trim="-").partition("e")
        whole, _, fraction = digits.partition(".")
        whole = f"{int(whole):,}".replace(",", self.group)
        fraction = fraction.ljust(self.places or 0, "0")
        return whole + self.decimal * bool(fraction) + fraction + self.exponent + power


def _usual(items: list[T], share: float) -> T | None:
    """The item that makes up at least this share."""
    return next((x for x, n in Counter(items).most_common(1) if n >= share * len(items)), None)
