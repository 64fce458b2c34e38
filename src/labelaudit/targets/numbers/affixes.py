"""What a column writes around its digits: signs, currencies and units."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

_AROUND = re.compile(r"([^\d.,]*)[\d.,:'\s’_]*\d\.?(?:[eE][-+]?\d+)?(\D*)")


class Affix(NamedTuple):
    before: str = ""
    after: str = ""
    factor: float = 1.0  # what these multiply the digits by, as % does, or a minus

    def signed(self, sign: int) -> "Affix":
        if self.factor * sign > 0:
            return self
        before, after = (re.sub(r"[-−+()]", "", text) for text in (self.before, self.after))
        return Affix("-" * (sign < 0) + before.lstrip(), after, -self.factor)


@dataclass(frozen=True)
class Affixes:
    found: tuple[Affix, ...] = (Affix(),)  # commonest first

    @classmethod
    def of(cls, texts: Sequence[str], read: Callable[[str], float]) -> "Affixes":
        counts = Counter(match.groups() for text in texts if (match := _AROUND.fullmatch(text)))
        found = [Affix(a, b, read(f"{a}1{b}")) for (a, b), _ in counts.most_common()]
        return cls(tuple(affix for affix in found if abs(affix.factor) > 0) or (Affix(),))

    @property
    def unit(self) -> float:
        """That of bare digits: among percentages, 12 is 12%, but beside 950 and 1k it is 12."""
        usual = abs(self.found[0].factor)
        return 1.0 if usual > 1 and 1 in self._sizes else usual

    @property
    def _sizes(self) -> list[float]:
        return sorted({abs(affix.factor) for affix in self.found})

    def around(self, number: float) -> Affix:
        """That of the column's numbers with this sign and, among 950, 1k and 2M, of this size."""
        sign, sizes = -1 if number < 0 else 1, self._sizes
        size = max((size for size in sizes if size <= abs(number)), default=sizes[0])
        size = size if sizes[0] >= 1 else self.unit
        fitting = [affix for affix in self.found if abs(affix.factor) == size]
        # A few negative numbers may be slips that lack the unit, too.
        usual = fitting[0].signed(sign)
        alike = (x for x in fitting if x.factor * sign > 0 and _letters(x) == _letters(usual))
        return next(alike, usual)


def _letters(affix: Affix) -> str:
    return re.sub(r"[-−+()\s]", "", affix.before + affix.after)
