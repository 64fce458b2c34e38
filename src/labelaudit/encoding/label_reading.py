"""Read a table's label column as numbers or as tags, and tell from its cells which it holds."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import time, timedelta
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.records import Array
from labelaudit.core.strings import fold, label_text
from labelaudit.encoding.number_style import CURRENCY, NumberStyle, holds_numbers
from labelaudit.encoding.roles.role import name_words
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.classes.label_column import label_key
from labelaudit.targets.numbers.number_form import NumberForm
from labelaudit.targets.numbers.number_target import NumberTarget
from labelaudit.targets.tags.tag_form import WEAK_SEPARATORS, TagForm, is_collection
from labelaudit.targets.tags.tag_target import TagTarget

KINDS = ("class", "number", "tags")
# "None" and "unknown" are not here: they are classes as often as not.
NO_LABEL = frozenset(["na", "n/a", "#n/a", "#na", "<na>", "n.a.", "nan", "null", "\\n", "?"])
# What a spreadsheet shows where a formula failed.
NO_LABEL |= {
    "#div/0!",
    "#value!",
    "#ref!",
    "#name?",
    "#num!",
    "#null!",
    "#spill!",
    "#calc!",
    "#error!",
}
# Up to so many different numbers are classes, such as ratings.
RATINGS = 10
# Up to so many are classes unless the other columns show that they measure something.
FEW_NUMBERS = 20
# A column is of numbers if no more than this share of its filled cells are words.
WORDS = 0.1
PROBE = 2000
# The counts of a measurement's values differ by so many nats, and neighbours' are so correlated.
UNEVEN, SMOOTH, SMOOTH_BY_CHANCE = 0.5, 0.5, 2.5
MANY_IDS = 50
_STARTS_AS_NUMBER = re.compile(rf"[-<>≤≥=~ ]*{CURRENCY.pattern}? ?\d", re.IGNORECASE)
_DIGITS = re.compile(r"\d+(?:\.\d+)?")
_CODE_NAME = re.compile(r"(\b(id|zip|class|category)|code|fips)$")


@dataclass(frozen=True)
class LabelCells:
    """The label column as it is written. Every spelling is a class, and so is blank text."""

    name: str
    written: ClassTarget
    missing_labels: Sequence[Any] | None = None
    # Asks which decimal mark the table's other columns show, if any.
    decimal_beside: Callable[[], str | None] = lambda: None

    @cached_property
    def cells(self) -> list[Any]:
        return self.written.labels

    @cached_property
    def counts(self) -> Array:
        return self.written.counts()

    @cached_property
    def gaps(self) -> Array:
        """Which cells stand for no label."""
        named: Any = (
            [] if self.missing_labels is None else np.ravel(np.array(self.missing_labels, object))
        )
        if self._holds_numbers and not len(named):
            return np.zeros(len(self.cells), bool)
        keys = NO_LABEL if self.missing_labels is None else set(map(label_key, named))
        longest = 2 * max(map(len, keys), default=0) + 20
        return np.array(
            [len(text) < longest and label_key(text) in keys for text in map(str, self.cells)], bool
        )

    @cached_property
    def style(self) -> NumberStyle:
        style = NumberStyle.of(self._probe)
        if style.either:
            style = NumberStyle.of(self._probe, self._usual_mark or ".")
        return style.in_one_currency(self._probe)

    @property
    def mark_is_guessed(self) -> bool:
        """Whether nothing in the table shows if 8.683 is in thousands."""
        return self.style.either and not self._usual_mark

    @cached_property
    def _probe(self) -> list[str]:
        probe = self.cells[:: 1 + len(self.cells) // PROBE]
        return [fold(cell) for cell in probe if isinstance(cell, str)]

    @cached_property
    def _usual_mark(self) -> str | None:
        return self.decimal_beside()

    @cached_property
    def values(self) -> Array:
        """Each cell as a number, or NaN."""
        column = pd.Series(self.written.classes, dtype=self.written.classes.dtype)
        if column.dtype.kind in "bmM" or any(map(is_collection, self.cells)):
            return np.full(len(column), np.nan)
        return np.where(self.gaps, np.nan, self.style.read(column))

    @cached_property
    def words(self) -> Array:
        """Which cells are filled, but neither a number nor a gap."""
        found = np.isnan(self.values) & ~self.gaps
        found[found] = [bool(str(self.cells[at]).strip()) for at in np.flatnonzero(found)]
        return found

    @property
    def _holds_numbers(self) -> bool:
        return holds_numbers(pd.Series(self.written.classes[:0]))

    def kind(self, is_ordered: Callable[..., bool | None]) -> str:
        """`is_ordered` asks the features whether rows with neighbouring numbers are alike."""
        if any(map(is_collection, self.cells)):
            return "tags"
        if isinstance(self.written.classes.dtype, pd.CategoricalDtype) and self._has_no_text():
            return "class"
        if self._are_numbers(is_ordered):
            return "number"
        if self._are_joined():
            return "tags"
        self._refuse_unread_measurements(is_ordered)
        return "class"

    def refuse_durations(self) -> None:
        """A correction could not be written in their type."""
        timed = (isinstance(cell, time | timedelta | np.timedelta64) for cell in self.cells)
        if self.written.classes.dtype.kind == "m" or 2 * sum(timed) > len(self.cells):
            raise ValueError(
                f"The label column {self.name!r} holds durations or times of day. Convert them to "
                "numbers, as with .dt.total_seconds(), or to text such as 19:45, or set "
                "kind='class' (--kind class) if they are classes."
            )

    def as_numbers(self, weights: Array | None = None) -> NumberTarget:
        numbers = self.numbers()
        if len(np.unique(self.values[~np.isnan(self.values)])) < 2:
            raise ValueError(f"The label column {self.name!r} needs two or more different numbers.")
        return NumberTarget.of(numbers, self.number_form(numbers), weights)

    def numbers(self) -> Array:
        """Each row's label as a number, or NaN."""
        self.refuse_durations()
        known, n_words = ~np.isnan(self.values), self.counts[self.words].sum()
        if n_words > WORDS * (n_words + self.counts[known].sum()):
            commonest = self.cells[np.argmax(self.counts * self.words)]
            raise ValueError(
                f"The label column {self.name!r} does not hold numbers: {n_words:,} cells are "
                f"like {commonest!r:.60}. Name those that mean no label in missing_labels."
            )
        self._require_clear_points()
        return np.append(self.values, np.nan)[self.written.codes]

    def number_form(self, numbers: Array) -> NumberForm:
        order = np.argsort(-self.counts, kind="stable")
        order = order[~np.isnan(self.values[order])]
        cells, dtype = [self.cells[at] for at in order], self.written.classes.dtype
        read, timed = replace(self.style, bare=1.0).read_cell, self.style.bare != 1
        return NumberForm.of(numbers).of_column(
            self.values[order], cells, dtype, self.style.decimal, read, timed=timed
        )

    def as_tags(
        self, *, merge: bool = True, absent: str | None = None, form: Any = None
    ) -> TagTarget:
        """`absent` is what a missing cell stands for."""
        cells = [None if gap else cell for cell, gap in zip(self.cells, self.gaps, strict=True)]
        rows = list(map([*cells, absent].__getitem__, self.written.codes.tolist()))
        return TagTarget.of_cells(rows, label_key if merge else str, form)

    def encode(self, target: NumberTarget | TagTarget, labels: list[Any]) -> Array:
        """Labels that a review decided on, as the `target` of this column encodes them."""
        if isinstance(target, TagTarget):
            return target.parse_more(pd.Series(labels, dtype=object), len(labels)).encoded
        texts = [label if isinstance(label, str) else None for label in labels]
        found = [self.style.read_cell(t) if t else x for t, x in zip(texts, labels, strict=True)]
        return np.array([x if label_text(x) else np.nan for x in found], float)

    def _require_clear_points(self) -> None:
        """Beside 926, the point in 8.683 decides which of the two is the larger."""
        if not self.mark_is_guessed:
            return
        numbers = [text for text in self._probe if abs(self.style.read_cell(text)) > 0]
        pointed = [text for text in numbers if "." in text]
        bare = [text for text in numbers if "." not in text]
        if pointed and bare:
            raise ValueError(
                f"The label column {self.name!r} has {pointed[0]!r} beside {bare[0]!r}, and no "
                "other column shows whether the point marks thousands or decimals. Save the "
                "labels without thousands marks, or all with decimals."
            )

    def _has_no_text(self) -> bool:
        return not any(isinstance(cell, str) for cell in self.cells)

    def _are_numbers(self, is_ordered: Callable[..., bool | None]) -> bool:
        known = ~np.isnan(self.values)
        values, places = np.unique(self.values[known], return_inverse=True)
        n_rows = self.counts[known].sum()
        if not n_rows or self.counts[self.words].sum() > WORDS * n_rows:
            return False
        if any(
            re.match(r"0\d[^:]*$", cell) for cell in self.cells[:PROBE] if isinstance(cell, str)
        ):
            return False  # leading zeros mark codes
        whole = not (values % 1).any()
        consecutive = whole and values[-1] - values[0] < 1.25 * len(values)
        if len(values) > max(n_rows / 2, RATINGS):
            return not (consecutive and len(values) == n_rows)  # row numbers are no label at all
        if len(values) <= RATINGS or _names_codes(self.name):
            return False
        few, like_ids = len(values) <= FEW_NUMBERS, consecutive and values[0] in (0, 1)
        sizes = np.log(np.bincount(places, self.counts[known]) + 0.5)
        smooth = _are_smooth(sizes)
        # Ids that were given out by frequency fall smoothly too, but have no hump, and gaps only
        # if there are many.
        has_hump = sizes.max() - sizes[[0, -1]].max() > UNEVEN
        if smooth and (has_hump or (not consecutive and len(values) <= MANY_IDS)):
            return True
        # The logarithm of a count varies by about 1/count by chance alone.
        uneven = bool(sizes.var() - np.exp(-sizes).mean() >= UNEVEN**2)
        if not (whole or few) and len(values) > n_rows / FEW_NUMBERS and self._holds_numbers:
            return True
        # Ids and codes are often sorted by topic, so a trend along them proves nothing.
        trend_counts = not (like_ids or (whole and _come_in_blocks(values)))
        numbers = np.append(self.values, np.nan)[self.written.codes]
        # Codes are whole, and fill their range or have one length.
        scattered = values[-1] > 10 * max(values[0], 1) and np.ptp(values) > 3 * len(values)
        like_amounts = uneven and trend_counts and (scattered or not whole)
        ordered = is_ordered(
            numbers,
            trend_counts=trend_counts,
            uneven=uneven,
            like_amounts=like_amounts,
            like_months=few and like_ids and not uneven,
        )
        # Ids that are taken as numbers raise few flags. Numbers taken as classes raise a flood.
        return (uneven or not (whole and (few or like_ids))) if ordered is None else ordered

    def _refuse_unread_measurements(self, is_ordered: Callable[..., bool | None]) -> None:
        """Labels such as 60+, <0.5 or 5'10" are no numbers, and as classes would raise a flood."""
        if len(self.cells) <= FEW_NUMBERS or _names_codes(self.name):
            return
        texts = [str(cell).strip() for cell in self.cells]
        numeric = np.array([_STARTS_AS_NUMBER.match(text) is not None for text in texts])
        shapes = {_DIGITS.sub("0", text) for text in compress(texts, numeric)}
        if numeric.sum() <= max(FEW_NUMBERS, len(texts) / 2, 4 * len(shapes)):
            return
        if self.counts[self.words].sum() <= WORDS * self.counts[~np.isnan(self.values)].sum():
            return  # they were read, and are codes
        fields = [tuple(map(float, _DIGITS.findall(text))) for text in texts]
        ranks = {found: rank for rank, found in enumerate(sorted(set(fields)))}
        order = np.where(numeric, [ranks[found] for found in fields], np.nan)
        commonest = self.cells[np.argmax(self.counts * self.words)]
        is_amount = np.isfinite(replace(self.style, currency="").read_cell(str(commonest)))
        if is_amount or is_ordered(np.append(order, np.nan)[self.written.codes], uneven=True):
            raise ValueError(
                f"The label column {self.name!r} looks like a measurement, but "
                f"{self.counts[self.words].sum():,} cells are like {commonest!r:.60}. Write them "
                "as plain numbers in one unit, or name those that mean no label in "
                "missing_labels. If they are classes, set kind='class' (--kind class)."
            )

    def _are_joined(self) -> bool:
        common = np.argsort(-self.counts, kind="stable")[:PROBE]
        texts = {
            self.cells[at]: self.counts[at] for at in common if isinstance(self.cells[at], str)
        }
        form = TagForm.of(list(texts))
        split = list(map(form.split, texts))
        # Tuples of one length may be names too, as ("Paris", "France") is.
        uneven = len(set(map(len, split))) > 1
        if form.quote and not form.bare and (form.brackets != "()" or uneven):
            return True
        if form.separator in WEAK_SEPARATORS and not _stand_alone(split):
            return False
        return form.recombine(texts)


def _stand_alone(split: list[list[Any]]) -> bool:
    """Unlike the words of job titles or of EUR/USD, tags form many sets, and also occur alone."""
    used = [part for parts in split if len(parts) > 1 for part in parts]
    alone = {parts[0] for parts in split if len(parts) == 1}
    many_sets = len(split) > max(RATINGS, len(alone.union(used)))
    return many_sets and 2 * sum(part in alone for part in used) > len(used)


def _names_codes(name: str) -> bool:
    return _CODE_NAME.search(" ".join(name_words(name))) is not None


def _are_smooth(sizes: Array) -> bool:
    """Whether these log counts of sorted values vary much, but little from one to the next."""
    if sizes.std() < UNEVEN:
        return False
    correlation = 1 - np.mean(np.diff(sizes) ** 2) / (2 * sizes.var())
    return bool(correlation > max(SMOOTH, SMOOTH_BY_CHANCE / np.sqrt(len(sizes))))


def _come_in_blocks(values: Array) -> bool:
    """Whether these sorted numbers are runs with wide gaps between, as 101, 102, 201, 202 are."""
    steps = np.diff(values)
    middle = steps[len(steps) // 10 : len(steps) * 3 // 4]  # a measurement thins out at its ends
    return bool(np.median(steps) == 1 and middle.mean() > 3)
