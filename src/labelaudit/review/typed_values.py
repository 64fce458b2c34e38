"""Turn what a reviewer typed into a number, or tags, written as the label column has them."""

import math
import re
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from labelaudit.core.records import Array
from labelaudit.core.strings import nearest, plural
from labelaudit.encoding.label_reading import LabelCells
from labelaudit.encoding.number_style import NumberStyle
from labelaudit.targets.classes.label_column import label_key
from labelaudit.targets.numbers.notation import Notation
from labelaudit.targets.tags.tag_form import SEPARATORS, TagForm

FLOAT_DIGITS = 15


class TypedNumbers:
    def __init__(self, cells: LabelCells, *, percent: bool = False) -> None:
        """With `percent`, a spreadsheet shows the column's 0.32 as 32%."""
        self.style, self.form = cells.style, cells.number_form(cells.values)
        if percent and not self.form.text:
            self.style = replace(self.style, units=(("%", 0.01),))
        self._cells = cells

    def read(self, text: str, *, new: bool) -> Any:
        number, (least, most) = self._number(self.style, text), self.form.limits
        if not math.isfinite(number):
            wanted = f"an amount in {self.style.currency}" if self.style.currency else "a number"
            raise ValueError(f"{text!r} is not keep, accept, drop or {wanted}.")
        if str(self.form.cells.get(number)) == text:
            return self.stored(self.form.cell(number))
        self._require_same_notation(text)
        self._require_one_reading(text, number)
        digits = re.sub(r"\D", "", text).strip("0")
        if (self.form.whole or self.form.exact) and len(digits) > FLOAT_DIGITS:
            raise ValueError(f"{text!r} has over {FLOAT_DIGITS} digits, and would be rounded.")
        if (scale := self.form.scale) is not None and round(number, scale) != number:
            raise ValueError(
                f"the label column has {plural(scale, 'decimal')}, and cannot hold {text!r}."
            )
        if self.form.whole and number % 1:
            raise ValueError(f"the label column holds whole numbers, and {text!r} is not one.")
        if not least <= number <= most:
            raise ValueError(
                f"the label column is of type {self.form.dtype}, which cannot hold {text!r}."
            )
        if self._cells.mark_is_guessed and self._suits_other_mark(text, number):
            # Among 24.058 and 8.683, 950 must not become 950.000. Plain digits suit either mark.
            plain = Notation("," if "," in text else ".")
            return replace(self.form, notation=plain, cells={}).cell(number)
        return self.stored(self.form.cell(number))

    def readings(self, shown: str) -> list[Any]:
        """What a suggestion may have been, before a spreadsheet saved it in its own way."""
        numbers = [self._number(replace(self.style, decimal=mark), shown) for mark in ".,"]
        least, most = self.form.limits
        cells = [self.form.cell(number) for number in numbers if least <= number <= most]
        return cells + [shown] * self.form.text

    def stored(self, label: Any) -> Any:
        return self.form.stored(label)

    def _require_same_notation(self, text: str) -> None:
        notation = self.form.notation
        if notation.clock and ":" not in text and self.style.bare == 1:
            example = notation.write(2.5)
            raise ValueError(f"the label column holds times such as {example}, unlike {text!r}.")
        if not notation.clock and ":" in text:
            raise ValueError(f"the label column holds plain numbers, and {text!r} is a time.")
        if notation.clock and not notation.places and re.search("[.,]", text):
            raise ValueError(f"the label column's times have no decimals, unlike {text!r}.")

    def _require_one_reading(self, text: str, number: float) -> None:
        """A reviewer's 7,125 may have another decimal mark than the column's."""
        other = self._number(self._other_style, text)
        if other == number or not math.isfinite(other):
            return
        if self._cells.mark_is_guessed or self.form.cell(number) == text:
            return  # it is written as the labels are, and so means what they do
        own_gap, other_gap = (_gap(x, self._sizes) for x in (number, other))
        mark = self.style.other_mark
        unwritten = mark in text and mark != self.form.notation.group
        if other_gap < own_gap or (other_gap == own_gap and unwritten and self.form.decimals):
            small, large = sorted((number, other), key=abs)
            raise ValueError(
                f"{text!r} may mean {small:g} or {large:g}. Type it without a thousands mark, or "
                "with a fourth decimal."
            )

    def _suits_other_mark(self, text: str, number: float) -> bool:
        """Whether the number is more like the labels if they all have the other decimal mark."""
        other = self._number(self._other_style, text)
        return other == number and _gap(other, self._other_sizes) < _gap(number, self._sizes)

    @cached_property
    def _sizes(self) -> Array:
        return _usual_sizes(self._cells.values)

    @cached_property
    def _other_sizes(self) -> Array:
        read = self._other_style.read_cell
        return _usual_sizes(np.array([read(str(cell)) for cell in self._cells.cells]))

    @property
    def _other_style(self) -> NumberStyle:
        return replace(self.style, decimal=self.style.other_mark)

    def _number(self, style: NumberStyle, text: str) -> float:
        """Bare digits are in the column's unit, unless it has that very cell."""
        number = style.read_cell(text.strip())
        bare = re.fullmatch(r"[-+\d.,\s]+", text) and self.form.cells.get(number) != text
        unit = self.form.affixes.unit if bare else 1
        scaled = unit != 1 or ("%" in text and not self.form.text)
        return float(f"{number * unit:.15g}") if scaled else number


def _usual_sizes(labels: Array) -> Array:
    """The range of most labels' sizes, since some may be wrong. Empty if none has one."""
    sizes = np.abs(labels[np.abs(labels) > 0])
    return np.quantile(sizes, [0.05, 0.95]) if len(sizes) else sizes


def _gap(number: float, usual: Array) -> float:
    """By what factor the number's size lies outside the `usual` sizes."""
    if not number or not len(usual):
        return 1.0
    low, high = usual
    return float(max(low / abs(number), abs(number) / high, 1.0))


class TypedTags:
    def __init__(self, cells: LabelCells) -> None:
        self.form = TagForm.of(cells.cells)
        self.merged = {label_key(tag): tag for tag in cells.as_tags().tags}
        self.exact = {str(tag): tag for tag in cells.as_tags(merge=False).tags}

    def read(self, text: str, *, new: bool) -> Any:
        """All the tags that the row is to have. Only with `new` may the column lack one."""
        tags = self._tags(text, new=new)
        joined = self.form.join(tags)
        if set(map(str, self.form.split(joined))) != set(map(str, tags)):
            raise ValueError(f"a tag cannot hold {self.form.separator!r}, which separates them.")
        return joined

    def readings(self, shown: str) -> list[Any]:
        """A suggestion exactly as it is shown, or else as the column would write it."""
        if not self.form.separator:
            return [self._tags(shown, new=True)]
        written = self.read(shown, new=True)
        return [written, shown] if self.form.quote else [shown, written]

    def stored(self, label: Any) -> Any:
        return label if self.form.separator else self.form.join(label)

    def _tags(self, text: str, *, new: bool) -> list[Any]:
        if label_key(text) == "none" and "none" not in self.merged:
            return []
        tags = (self._tag(part, new=new) for part in self._split(text.strip()))
        return list({str(tag): tag for tag in tags}.values())

    def _split(self, text: str) -> list[Any]:
        if text in self.exact:
            return [text]
        own = TagForm.of([text])
        if own.quote and (self.form.bare or not own.bare):
            return own.split(text)
        # Any separator will do, unless the column's own tags hold it.
        free = [mark for mark in SEPARATORS if not any(mark in tag for tag in self.exact)]
        usual = [self.form.separator] * (not self.form.quote)
        marks = free + usual if self.form.separator == " " else usual + free
        return TagForm(next((mark for mark in marks if mark and mark in text), "\0")).split(text)

    def _tag(self, part: Any, *, new: bool) -> Any:
        tag = self.exact.get(str(part), self.merged.get(label_key(part)))
        if tag is not None:
            return tag
        if not new:
            raise ValueError(
                f"{part!r} is not keep, accept, drop or a tag in the data. "
                f"{nearest(str(part), list(self.exact))} For a new tag, start with label:"
            )
        if all(type(tag) is int for tag in self.exact.values()):
            if not str(part).isdecimal():
                raise ValueError(f"the tags are whole numbers, and {part!r} is not one.")
            return int(part)
        return str(part)
