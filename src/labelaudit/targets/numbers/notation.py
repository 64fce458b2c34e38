"""How a column writes its digits: grouped, padded, with fixed decimals, or as a clock does."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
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
    width: int = 1  # the fewest digits before the mark: 3 in 007, and 0 in .5
    lakhs: bool = False  # above the thousands, digits come in pairs
    clock: int = 0  # the fields of a time: 2 in 19:45, and 3 in 19:45:30
    in_minutes: bool = False  # 59:59 is followed by 1:00:00

    @classmethod
    def of(cls, texts: Sequence[str], decimal: str, hour: float = 1) -> "Notation":
        """`hour` is what the column's 1:00:00 counts."""
        times = [found for text in texts if (found := re.findall(r"(\d+):", text))]
        if 2 * len(times) > len(texts):
            fields = _usual([len(found) + 1 for found in times], 0) or 2
            width = _width([found[0] for found in times])
            ends = [end for text in texts for end in re.findall(r":\d\d([.,])(\d+)", text)]
            return cls(
                _usual([mark for mark, _ in ends], 0) or decimal,
                places=_usual([len(fraction) for _, fraction in ends], 0),
                width=width,
                clock=2 if hour > 1 else fields,
                in_minutes=hour > 1,
            )
        other = "," if decimal == "." else "."
        pattern = re.compile(
            rf"(?=[{decimal}]?\d)(\d*(?:([{other}'’\s])\d{{2,3}})*)"
            rf"(?:[{decimal}](\d+))?(?:([eE])[-+]?\d)?"
        )
        found = [match.groups("") for text in texts if (match := pattern.search(text))]
        wholes = [whole for whole, *_ in found]
        groups = [group for whole, group, _, _ in found if len(whole) > 3]
        return cls(
            decimal,
            group=_usual(groups, 0.5) or "",
            places=_usual([len(fraction) for _, _, fraction, _ in found], FIXED) or None,
            exponent=_usual([letter for *_, letter in found], 0.5) or "",
            width=_width(wholes),
            lakhs=bool(_usual([whole[-7] == "," for whole in wholes if len(whole) > 7], 0.5)),
        )

    def rounded(self, numbers: Array) -> Array:
        """With no more digits than the column writes."""
        if self.clock:
            steps = 60 ** (self.clock - 1) * 10 ** (self.places or 0)
            return (numbers * steps).round() / steps
        if self.places is None:
            return numbers
        spec = f".{self.places}{'e' if self.exponent else 'f'}"
        return np.array([float(format(number, spec)) for number in numbers.tolist()])

    def write(self, size: float) -> str:
        """A number without its sign. Decimals are filled up, but never cut."""
        if self.clock and self.places:
            steps = 60 ** (self.clock - 1)
            whole, fraction = f"{size * steps:.6f}".split(".")
            time = replace(self, places=None).write(int(whole) / steps)
            return time + self.decimal + fraction.rstrip("0").ljust(self.places, "0")
        if self.in_minutes and round(size * 60) >= 3600:
            return Notation(clock=3).write(size / 60)
        if self.clock:
            minutes, seconds = divmod(round(size * 3600), 60)
            time = f"{minutes // 60:0{self.width}}:{minutes % 60:02}"
            return f"{time}:{seconds:02}" if seconds or self.clock > 2 else time
        plain = np.format_float_scientific if self.exponent else np.format_float_positional
        digits, _, power = plain(size, trim="-").partition("e")
        whole, _, fraction = digits.partition(".")
        fraction = fraction.ljust(self.places or 0, "0")
        rest = r"(\d\d)*\d{3}" if self.lakhs else r"(\d{3})+"
        whole = re.sub(rf"\B(?={rest}$)", self.group, whole).lstrip("0")
        whole = whole.zfill(self.width or not fraction)
        return whole + self.decimal * bool(fraction) + fraction + self.exponent + power


def _width(wholes: list[str]) -> int:
    """How many digits the numbers are filled up to with zeros."""
    shortest = min(map(len, wholes), default=1)
    filled = [len(whole) for whole in wholes if whole[:1] in ("", "0")]
    return min(_usual(filled, 0.5) or 0, max(shortest, 1)) if filled else 1


def _usual(items: list[T], share: float) -> T | None:
    """The item that makes up at least this share."""
    return next((x for x, n in Counter(items).most_common(1) if n >= share * len(items)), None)
