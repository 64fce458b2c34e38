"""Turn what a reviewer typed into a label that can be written back to its column."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from labelaudit.core.strings import label_text, nearest

# As in 0.3, 30.00%, 2/1/2020, 1-Feb and 12:30:00 PM.
NUMBER_OR_DATE = re.compile(r"(?:[^\W\d]{3}-)?[-+$€£]?\d[-+\d.,:/%TE ]*(?:[^\W\d]{2,3}[-\d]*)?")


class TypedLabels:
    """The labels of a column, commonest first, under each way in which they may be typed."""

    def __init__(self, labels: Sequence[Any]) -> None:
        self.by_text: dict[str, Any] = {}
        for label in labels:
            self.by_text.setdefault(label_text(label), label)  # of 1 and "1", the more common
        self.by_value: dict[Decimal | str, list[Any]] = {}
        self.by_case: dict[str, Any] = {}
        for text, label in self.by_text.items():
            self.by_value.setdefault(value_of(text), []).append(label)
            self.by_case.setdefault(folded(text), label)

    def find(self, text: str, actions: Sequence[str] = ()) -> Any:
        """The label of the column that `text` means, in any case or spelling of a number."""
        if text not in self.by_text and text[:1] == "'" and text[1:] in self.by_text:
            return self.by_text[text[1:]]  # the mark for text in a spreadsheet
        text = self._unmarked(text)
        same = self.by_value.get(value_of(text), [])
        if len({_without_zero_fraction(label) for label in same}) > 1 and _is_plain_number(text):
            choices = " or ".join(f"label:{label}" for label in same)
            raise ValueError(f"a spreadsheet may have changed {text!r}. Write {choices}.")
        label = self.by_text.get(text, self.by_case.get(folded(text), same[0] if same else None))
        if label is None and self._may_be_rewritten(text):
            raise ValueError(
                f"{text!r} is not a label in the data. A spreadsheet may have made it of what was "
                "typed, such as a percentage or a date. Type the label again with label: before "
                f"it, as in label:{next(iter(self.by_text), 'other')}"
            )
        if label is None:
            raise ValueError(
                f"{text!r} is not keep, accept, drop or a label in the data. "
                f"{nearest(text, [*actions, *self.by_text])} For a new label, write label:{text}"
            )
        return label

    def named(self, text: str, *, exact: bool) -> Any:
        """The label in ``label:text``, which may be new to the column.

        It is taken as typed. Unless `exact`, one that differs from a label of the column only in
        case, or as 7 does from 007, means that label.
        """
        text = self._unmarked(text)
        for spelling in (text, text.strip()):
            if spelling in self.by_text:
                return self.by_text[spelling]
        typed = not all(isinstance(label, str) for label in self.by_text.values())
        similar = self.by_case.get(folded(text))
        if similar is not None and not (exact and isinstance(similar, str)):
            return similar
        same = self.by_value.get(value_of(text), [])
        for label in same:
            if _without_zero_fraction(label) == _without_zero_fraction(text):
                return label
        for label in same:
            if not isinstance(label, str) or (not exact and (typed or _is_plain_number(text))):
                return label
        commonest = next(iter(self.by_text.values()), None)
        if exact and type(commonest) is int and re.fullmatch(r"0|-?[1-9][0-9]*", text.strip()):
            return int(text)  # even if a few labels are words
        return self._new(text.strip())

    def _may_be_rewritten(self, text: str) -> bool:
        """Whether this looks like a spreadsheet's number or date, and not like one more code."""
        is_code = text.strip().isdecimal() and all(map(_is_plain_number, self.by_text))
        return not is_code and bool(NUMBER_OR_DATE.fullmatch(text.strip()))

    def _unmarked(self, text: str) -> str:
        text = text if text in self.by_text else text.removeprefix("'")
        if not text.strip():
            raise ValueError("the new label is missing.")
        return text

    def _new(self, text: str) -> str | int | float:
        """A label that the data does not have yet, of the same type as those it has."""
        kinds = {type(label) for label in self.by_text.values()}
        if str in kinds or not kinds:
            return text
        try:
            return {int: int, float: float}[float if float in kinds else kinds.pop()](text)
        except (KeyError, ValueError):
            raise ValueError(f"the new label {text!r} is not of the label column's type.") from None


def folded(text: str) -> str:
    return " ".join(text.split()).casefold()


def value_of(text: str) -> Decimal | str:
    """What all spellings of one number share, such as 01, 1.0 and 1,0; other text as it is."""
    plain = re.sub(r"^(-?\d+),(\d\d?)$", r"\1.\2", text.strip())
    is_number = re.fullmatch(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?", plain, re.ASCII)
    return Decimal(plain) if is_number else text


def _without_zero_fraction(label: Any) -> str:
    """1.0 is the class 1, as saved from a column with gaps."""
    return re.sub(r"\.0+$", "", label_text(label).strip())


def _is_plain_number(text: str) -> bool:
    """Whether this is how a spreadsheet writes a number, whatever was typed."""
    return bool(re.fullmatch(r"-?(?:0|[1-9]\d*)(?:[.,]\d*[1-9])?", text.strip()))
