"""Turn what a reviewer typed into a number, or tags, written as the label column has them."""

import math
import re
from dataclasses import replace
from typing import Any

from labelaudit.core.strings import nearest
from labelaudit.encoding.label_reading import LabelCells
from labelaudit.encoding.number_style import NumberStyle
from labelaudit.targets.classes.label_column import label_key
from labelaudit.targets.tags.tag_form import SEPARATORS, TagForm


class TypedNumbers:
    def __init__(self, cells: LabelCells) -> None:
        self.style, self.form = cells.style, cells.number_form(cells.values)

    def read(self, text: str, *, new: bool) -> Any:
        number = self._number(self.style, text)
        if not math.isfinite(number):
            raise ValueError(f"{text!r} is not keep, accept, drop or a number.")
        if self.form.whole and number % 1:
            raise ValueError(f"the label column holds whole numbers, and {text!r} is not one.")
        return self.form.cell(number)

    def readings(self, shown: str) -> list[Any]:
        """What a suggestion may have been, before a spreadsheet saved it in its own way."""
        numbers = [self._number(replace(self.style, decimal=mark), shown) for mark in ".,"]
        return [self.form.cell(number) for number in numbers if math.isfinite(number)]

    def _number(self, style: NumberStyle, text: str) -> float:
        """Bare digits are in the column's unit: among percentages, 12 is 12%."""
        bare = re.fullmatch(r"[-+\d.,\s]+", text)
        number = style.read_cell(text.strip())
        return (
            float(f"{number * self.form.factor:.15g}") if bare and self.form.factor != 1 else number
        )


class TypedTags:
    def __init__(self, cells: LabelCells) -> None:
        self.form = TagForm.of(cells.cells)
        self.merged = {label_key(tag): tag for tag in cells.as_tags().tags}
        self.exact = {str(tag): tag for tag in cells.as_tags(merge=False).tags}

    def read(self, text: str, *, new: bool) -> Any:
        """All the tags that the row is to have. Only with `new` may the column lack one."""
        parts = self._split(text.strip())
        if label_key(text) == "none" and "none" not in self.merged:
            parts = []
        tags = {str(tag): tag for tag in (self._tag(part, new=new) for part in parts)}
        joined = self.form.join(list(tags.values()))
        if list(map(str, self.form.split(joined))) != list(tags):
            raise ValueError(f"a tag cannot hold {self.form.separator!r}, which separates them.")
        return joined

    def readings(self, shown: str) -> list[Any]:
        """A suggestion exactly as it is shown, or else as the column would write it."""
        as_shown = [shown] if self.form.separator and not self.form.quote else []
        return [*as_shown, self.read(shown, new=True)]

    def _split(self, text: str) -> list[Any]:
        if text in self.exact:
            return [text]
        if TagForm.of([text]).quote:
            return TagForm.of([text]).split(text)
        # Any separator will do, unless the column's own tags hold it.
        free = [mark for mark in SEPARATORS if not any(mark in tag for tag in self.exact)]
        marks = [self.form.separator] * (not self.form.quote) + free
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
