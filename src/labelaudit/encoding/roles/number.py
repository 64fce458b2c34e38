"""The role "number"."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from labelaudit.core.hashing import in_single_precision, number_keys
from labelaudit.core.rows import Array
from labelaudit.encoding.cell_text import FEW_VALUES, MOSTLY
from labelaudit.encoding.marks import LARGE, Marks
from labelaudit.encoding.number_style import NumberStyle, holds_numbers
from labelaudit.encoding.roles.role import Column, ColumnEncoder, ColumnSample, Context
from labelaudit.encoding.target_encoding import spikiness
from labelaudit.encoding.witness import ClassProfile, by_case, short

BINS = 12


class NumberEncoder(ColumnEncoder):
    """One feature. Numbers that are really codes may be target encoded too."""

    width = 1

    @staticmethod
    def recognise(cells: ColumnSample) -> Column | None:
        if holds_numbers(cells.column):
            return _number_column(cells, NumberStyle(), "")
        style = NumberStyle.of(list(cells.probe.values()), cells.decimal)
        words = [text for text in cells.probe.values() if np.isnan(style.read_cell(text))]
        n_numbers = len(cells.probe) - len(words)
        if n_numbers == 0:
            return None
        if not cells.asked:
            if cells.share(re.compile(r"0\d+").fullmatch) > 1 - MOSTLY:
                return None  # leading zeros mark codes
            # However frequent, a word or two among many numbers is somebody's way to write a gap.
            few_words = len(set(words)) <= 2 and n_numbers >= FEW_VALUES / 2
            if not few_words and cells.share(set(words).__contains__) > 1 - MOSTLY:
                return None
        remark = ", with a decimal comma" if style.decimal == "," else ""
        remark += f"; words such as {words[0][:20]!r} count as gaps" if words else ""
        return replace(_number_column(cells, style, remark), has_words=bool(words))

    def __init__(self, column: Column, context: Context) -> None:
        assert column.style is not None
        self.name, self.style = column.name, column.style
        numbers = self.style.read(context.sample[self.name])
        low, middle, high = np.nanquantile(numbers, [0.02, 0.5, 0.98], method="lower").tolist()
        # Single precision would lose small changes in a large number, and extreme units.
        self.offset = middle if abs(middle) > 100 * (high - low) else 0.0
        size = (high - low) or float(np.nanmax(np.abs(numbers - self.offset)))
        self.unit = size if size and not 1e-15 < size < 1e15 else 1.0
        # Whole numbers of more than 7 digits, which a reason must quote exactly.
        long = np.nanmax(np.abs(numbers)) > 1e7 and not np.nanmax(numbers % 1) and self.unit == 1
        self.dtype = np.float64 if long and type(self) is NumberEncoder else np.float32
        self.needs_double = bool(self.offset or np.nanmax(np.abs(numbers)) >= LARGE)
        self.has_words = column.has_words
        self.spread = float(np.nanstd(self.levels(numbers), dtype=np.float64)) * self.unit

    def read(self, cells: pd.Series) -> tuple[Array, Array]:
        numbers = self.style.read(cells)
        return numbers, number_keys(numbers)

    def marks(self, values: Array, keys: Array) -> Marks:
        if type(self) is not NumberEncoder:  # a date, which nobody stores in single precision
            return Marks.of(keys)
        if self.needs_double:
            return Marks.of(np.zeros_like(keys), numbers=values[:, None])
        return Marks.of(number_keys(in_single_precision(values)))

    def features(self, values: Array) -> Array:
        return self.levels(values)[:, None]

    def levels(self, values: Array) -> Array:
        limit = 1e30 * self.unit
        return (np.clip(values - self.offset, -limit, limit) / self.unit).astype(self.dtype)

    def need_for_target_encoding(self, values: Array, Y: Array) -> float:
        return spikiness(values, Y)

    def witness(self, sample: Array, classes: ClassProfile) -> "NumberWitness":
        return NumberWitness(self, sample, classes)

    def show(self, features: Array, digits: int) -> list[str]:
        """The numbers that the first feature stands for; "" for a gap."""
        numbers = features.astype(np.float64) * self.unit + self.offset
        digits = 7 if self.offset else digits
        exact = 1e15 if self.offset or self.dtype == np.float64 else 2**24
        return [
            "" if n != n else f"{n:.0f}" if 10**digits <= abs(n) < exact else f"{n:.{digits}g}"
            for n in numbers.tolist()
        ]


class NumberWitness:
    """Weighs a number by its bin among the quantiles, and quotes the classes' medians."""

    def __init__(self, encoder: NumberEncoder, sample: Array, classes: ClassProfile) -> None:
        self.encoder, self.classes = encoder, classes
        values = sample[:, 0]
        known = values[~np.isnan(values)]
        # A value on an edge gets a bin of its own, so a frequent 0 is apart from the rest.
        edges = np.unique(np.quantile(known, np.arange(1, BINS) / BINS, method="lower"))
        frequent = edges[np.array([np.mean(known == edge) > 1 / BINS for edge in edges])]
        self.edges = np.sort(np.append(edges, np.nextafter(frequent, values.dtype.type("inf"))))
        counts = classes.count(self._bins(sample), len(self.edges) + 2)
        self.logs = classes.log_shares(counts)
        self.gaps = counts[:, -1] / classes.sizes[:, 0]
        self.medians = np.append(classes.medians(values), np.median(known))
        self.typical = self.encoder.show(self.medians, 4)

    def weigh(self, block: Array, given: Array, other: Array) -> Array:
        bins = self._bins(block)
        evidence = self.logs[other, bins] - self.logs[given, bins]
        # The medians are what is shown, so they must bear the claim out.
        to_other, to_given = (np.abs(block[:, 0] - self.medians[c]) for c in (other, given))
        return np.where(to_other > to_given, 0, evidence)

    def say(self, block: Array, given: Array, other: Array) -> list[str]:
        places, values = pd.factorize(block[:, 0], use_na_sentinel=False)
        name = short(self.encoder.name)
        facts = [f"{name} = {v} " if v else f"{name} " for v in self.encoder.show(values, 7)]
        comparisons = by_case(self._compare, np.isnan(block[:, 0]), given, other)
        return (np.array(facts, dtype=object)[places] + comparisons).tolist()

    def _compare(self, empty: bool, given: int, other: int) -> str:
        names, typical = self.classes.names, self.typical
        if empty:
            gap = "is not a number" if self.encoder.has_words else "is empty"
            return f"{gap} ({self.classes.compare(self.gaps, given, other)})"
        if typical[given] in ("", typical[other]) or not typical[other]:
            return f"(more usual for {names[other]} than for {names[given]})"
        return f"(median {typical[other]} for {names[other]}, {typical[given]} for {names[given]})"

    def _bins(self, block: Array) -> Array:
        bins = np.searchsorted(self.edges, block[:, 0], side="right")
        return np.where(np.isnan(block[:, 0]), len(self.edges) + 1, bins)


def _number_column(cells: ColumnSample, style: NumberStyle, remark: str) -> Column:
    numbers = style.read(cells.column)
    present = ~np.isnan(numbers)
    values = np.unique(numbers[present])
    if len(values) == 0 or (not cells.asked and len(values) == 1 and present.all()):
        return cells.as_constant(len(values))
    if not cells.asked and (values == np.round(values)).all():
        positions = cells.column.index.to_numpy()[present]
        named = cells.why_named_id(len(values), len(positions))
        if why := named or _why_row_number(numbers[present], positions, values):
            return Column(cells.name, "id", why)
    why = f"numbers from {values[0]:.10g} to {values[-1]:.10g}" + ", with gaps" * (
        not present.all()
    )
    return Column(cells.name, "number", why + remark, style)


def _why_row_number(numbers: Array, positions: Array, values: Array) -> str | None:
    """Why these whole numbers only name rows; None if they may measure something."""
    if len(numbers) < FEW_VALUES:
        return None
    steps = np.diff(numbers)
    # A month or a weekday goes up by one too, but soon starts again.
    if len(values) >= FEW_VALUES and np.mean(np.abs(steps) == np.diff(positions)) >= MOSTLY:
        return "counts the rows"
    # Measurements packed as closely as row numbers would repeat, about as often as random draws.
    low, high = np.quantile(values, [0.25, 0.75])
    chance_repeats = len(numbers) ** 2 / (4 * (high - low) + len(numbers))
    if chance_repeats >= FEW_VALUES / 2 and len(numbers) - len(values) <= chance_repeats / 10:
        return "closely packed whole numbers that hardly repeat, as row numbers are"
    return None
