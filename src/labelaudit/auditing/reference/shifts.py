"""Find the columns whose values are spread otherwise in a table than in its reference.

Values fall into bins, and a G-test compares the shares. Another mix of labels moves every telling
column, so a column has shifted only if it also differs from the reference in the table's own mix.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtrc, xlogy

from labelaudit.auditing.table_fit import TableFit
from labelaudit.core.rows import Array, Block, dense, sample_of, square_lengths
from labelaudit.core.strings import one_line, some_of
from labelaudit.encoding.cell_text import distinct_texts
from labelaudit.encoding.encoded_table import EncodedTable
from labelaudit.encoding.roles.category import CategoryEncoder
from labelaudit.encoding.roles.date import DateEncoder
from labelaudit.encoding.roles.number import NumberEncoder

ROWS, BLOCK_ROWS = 10_000, 2000
# The chance that any column of an unshifted table is taken for shifted.
SIGNIFICANCE = 0.002
# A shift is named from this share of the rows, or this share with values that are foreign.
LARGE, FOREIGN_SHARE = 0.2, 0.05
# Other units are at least this factor, which takes away all but this share of the shift.
LEAST_FACTOR, UNEXPLAINED = 1.4, 0.35
# So many numbers, a whole range beyond the reference's, are no slips of single cells.
FAR_SHARE = 0.02
QUANTILES = [0.01, *np.arange(1, 10) / 10, 0.99]
COMMON_VALUES = 20
GAP, FOREIGN = 0, 1  # the first two bins


@dataclass(frozen=True)
class Shift:
    column: str  # as the reference calls it
    size: float  # the share of the rows whose values would have to change
    how: str
    is_large: bool
    factor: float | None = None  # if it looks like other units
    is_foreign: bool = False  # its values mean something else, whatever they do to the check


@dataclass(frozen=True)
class Samples:
    """The classes of some rows of each table, by which their values are compared."""

    fitted: Array
    own: Array
    level: float

    def compare(self, fitted: Array, own: Array) -> tuple[float, Array]:
        """The size of the shift between two sets of bins, or 0; and the excess in each bin."""
        n_bins, n_classes = max(fitted.max(), own.max(), FOREIGN) + 1, self.n_classes
        counts = np.bincount(own, minlength=n_bins)
        in_fitted, in_own = (
            np.bincount(c + 1, minlength=n_classes) for c in (self.fitted, self.own)
        )
        mixes = np.ones(len(fitted)), (in_own / np.maximum(in_fitted, 1))[self.fitted + 1] + 1e-9
        found = [self._test(counts, np.bincount(fitted, mix, n_bins), mix) for mix in mixes]
        return min(found, key=lambda pair: pair[0])

    @property
    def n_classes(self) -> int:
        return max(self.fitted.max(), self.own.max()) + 2

    def _test(self, own: Array, fitted: Array, weights: Array) -> tuple[float, Array]:
        fitted = fitted * weights.sum() / (weights @ weights)  # as so many rows of equal weight
        table = np.stack([own, fitted])
        # Among all the bins, a few foreign values would go unnoticed.
        foreign = np.column_stack([table[:, FOREIGN], table.sum(axis=1) - table[:, FOREIGN]])
        chance = 2 * min(_g_test(table), _g_test(foreign))
        excess = own / own.sum() - fitted / fitted.sum()
        return float(np.abs(excess).sum() / 2 * (chance < self.level)), excess


def _g_test(table: Array) -> float:
    """The chance of two rows of counts as unlike as these."""
    table = table[:, table.sum(axis=0) > 1e-3]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    statistic = max(2 * xlogy(table, table / expected).sum(), 0)
    return float(chdtrc(max(table.shape[1] - 1, 1), statistic))


def find_shifts(
    fit: TableFit, sample: pd.DataFrame, encoded: EncodedTable, target: Any
) -> list[Shift]:
    """The shifts between a fit's table and a `sample` of another, largest first."""
    theirs = fit.job.sample.iloc[sample_of(np.arange(len(fit.job.sample)), ROWS)]
    ours = sample.iloc[sample_of(np.arange(len(sample)), ROWS)]
    fitted, spans = fit.auditor.target_, fit.encoded.encoder.spans()
    classes = (
        fitted.as_classes().codes[theirs.index],
        fitted.as_classes(target.encoded[ours.index]).codes,
    )
    samples, found = Samples(*classes, SIGNIFICANCE / (len(spans) + 1)), []
    for part, own in zip(fit.encoded.encoder.parts, encoded.encoder.parts, strict=True):
        if part.in_run or part.encoder.is_block:
            continue
        name, cells = part.encoder.name, ours[own.encoder.name]
        values = part.encoder.read(theirs[name])[0], own.encoder.read(cells)[0]
        if isinstance(part.encoder, CategoryEncoder):
            found.append(_of_category(samples, part.encoder, cells, *values))
        elif isinstance(part.encoder, NumberEncoder):
            show = _as_date if isinstance(part.encoder, DateEncoder) else None
            found.append(_of_numbers(samples, name, *values, show))
    blocks = {name: span for name, span in spans.items() if span in fit.encoded.encoder.blocks}
    some = [
        sample_of(_with_images(rows, table), BLOCK_ROWS)
        for rows, table in ((theirs, fit.encoded), (ours, encoded))
    ]
    if blocks and all(map(len, some)):
        first = fit.encoded.rows.on_sample(theirs.index.to_numpy()[some[0]], _itself)
        second = encoded.rows.on_sample(ours.index.to_numpy()[some[1]], _itself)
        within = Samples(classes[0][some[0]], classes[1][some[1]], samples.level)
        found += [_of_block(within, n, first[:, s], second[:, s]) for n, s in blocks.items()]
    return sorted((shift for shift in found if shift.size), key=lambda shift: -shift.size)


def _with_images(sample: pd.DataFrame, encoded: EncodedTable) -> Array:
    """The places in a sample of the rows whose images were read. The others are named apart."""
    unread = [row for encoder in encoded.image_encoders for row in encoder.unread]
    return np.flatnonzero(~sample.index.isin(unread))


def label_shifts(name: str, fitted: Any, own: Any) -> list[Shift]:
    """The shift of the labels themselves, if they are numbers and have one."""
    if own.kind != "number" or not own.labelled.any():
        return []
    numbers = [x.encoded[sample_of(np.flatnonzero(x.labelled), ROWS)] for x in (fitted, own)]
    samples = Samples(np.zeros(len(numbers[0]), int), np.zeros(len(numbers[1]), int), SIGNIFICANCE)
    shift = _of_numbers(samples, name, numbers[0], numbers[1], None)
    return [shift] if shift.size else []


def _of_numbers(
    samples: Samples, name: str, fitted: Array, own: Array, show: Callable[[float], str] | None
) -> Shift:
    bins = partial(_number_bins, fitted[~np.isnan(fitted)])
    size, excess = samples.compare(bins(fitted), bins(own))
    is_large = size >= LARGE or excess[: FOREIGN + 1].max() >= FOREIGN_SHARE
    if not size or abs(excess[GAP]) > size / 2 or np.isnan(own).all():
        shares = (np.isnan(values).mean() for values in (own, fitted))
        how = "{:.0%} of the cells are empty, against {:.0%}".format(*shares)
        return Shift(name, size, how, is_large, is_foreign=bool(excess[GAP] > LARGE))
    if show is None and (factor := _factor(fitted, own)):
        # Converted values were rounded otherwise, which must not move them to the next bin.
        converted = _snapped(own / factor, fitted)
        if samples.compare(bins(fitted), bins(converted))[0] <= UNEXPLAINED * size:
            ratio = float(f"{max(factor, 1 / factor):.3g}")
            times = f"{_as_number(ratio)} times as {'large' if factor > 1 else 'small'}"
            return Shift(
                name,
                size,
                f"values are about {times}, so perhaps in other units",
                True,
                factor,
                is_foreign=True,
            )
    how = _ranges(own, fitted, show or _as_number)
    if show is not None:  # later dates are to be expected
        return Shift(name, size, how, is_large)
    low, high = np.nanmin(fitted), np.nanmax(fitted)
    far = np.mean((own < 2 * low - high) | (own > 2 * high - low))
    if FAR_SHARE <= far < 0.5:
        how = f"{far:.0%} of the values are far outside {_as_number(low)} to {_as_number(high)}"
    is_foreign = bool(far >= FAR_SHARE or excess[FOREIGN] > 0.5)
    return Shift(name, size, how, is_large or is_foreign, is_foreign=is_foreign)


def _ranges(own: Array, fitted: Array, show: Callable[[float], str]) -> str:
    ours, theirs = ([*map(show, np.nanquantile(x, [0.05, 0.95]))] for x in (own, fitted))
    if ours == theirs:  # as in a column of 0 and 1
        means = (show(float(np.nanmean(x))) for x in (own, fitted))
        return "the mean is {}, against {}".format(*means)
    values = ours[0] if ours[0] == ours[1] else "from {} to {}".format(*ours)
    return f"most values are {values}, against {' to '.join(dict.fromkeys(theirs))}"


def _factor(fitted: Array, own: Array) -> float | None:
    """The ratio of the typical sizes, if it is far from 1."""
    sizes = [np.abs(values[np.abs(values) > 0]) for values in (own, fitted)]
    if not all(map(len, sizes)):
        return None
    factor = float(np.median(sizes[0]) / np.median(sizes[1]))
    return factor if max(factor, 1 / factor) >= LEAST_FACTOR else None


def _snapped(values: Array, fitted: Array) -> Array:
    """The nearest of the fitted values, for those within their range."""
    known = np.unique(fitted[~np.isnan(fitted)])
    nearest = known[np.searchsorted((known[1:] + known[:-1]) / 2, values)]
    return np.where((values >= known[0]) & (values <= known[-1]), nearest, values)


def _number_bins(fitted: Array, values: Array) -> Array:
    if not len(fitted):
        return np.where(np.isnan(values), GAP, FOREIGN)
    # A frequent value gets a bin of its own.
    edges = np.unique(np.quantile(fitted, QUANTILES, method="lower"))
    ties = np.searchsorted(np.sort(fitted), edges, "right") - np.searchsorted(
        np.sort(fitted), edges
    )
    slack = 1e-6 * np.ptp(edges) + 1e-12 * np.abs(edges)  # formats differ in the last digits
    cuts = np.sort(np.append(edges + slack, (edges - slack)[ties > len(fitted) / 20]))
    foreign = (values < fitted.min() - slack[0]) | (values > fitted.max() + slack[-1])
    return np.select([np.isnan(values), foreign], [GAP, FOREIGN], 2 + np.searchsorted(cuts, values))


def _as_number(number: float) -> str:
    return f"{number:,.0f}" if 10_000 <= abs(number) < 1e15 else f"{number:.4g}"


def _as_date(days: float) -> str:
    return str(np.datetime64(int(np.floor(days)), "D"))


def _of_category(
    samples: Samples, encoder: CategoryEncoder, cells: pd.Series, fitted: Array, own: Array
) -> Shift:
    bins = (np.where(x < 0, FOREIGN, 2 + np.minimum(x, COMMON_VALUES)) for x in (fitted, own))
    size, excess = samples.compare(*bins)
    if size and excess[FOREIGN] > size / 2:
        places, texts = distinct_texts(cells[own < 0])
        common = np.argsort(-np.bincount(places), kind="stable")[: len(np.unique(places))]
        names = some_of([repr(one_line(texts[at], 20)) for at in common], 2, ", ")
        how = f"{np.mean(own < 0):.0%} of the rows have values that are new, such as {names}"
    else:
        value = int(np.argmax(np.abs(excess[2:][:COMMON_VALUES]))) if len(excess) > 2 else 0
        shares = (np.mean(values == value) for values in (own, fitted))
        how = "{!r} is in {:.0%} of the rows, against {:.0%}".format(
            one_line(encoder.values[value], 20), *shares
        )
    is_large = size >= LARGE or excess[FOREIGN] >= FOREIGN_SHARE
    return Shift(encoder.name, size, how, is_large, is_foreign=bool(excess[FOREIGN] > 0.5))


def _of_block(samples: Samples, name: str, fitted: Block, own: Block) -> Shift:
    size = max(
        samples.compare(_number_bins(first, first), _number_bins(first, second))[0]
        for first, second in _views(fitted, own)
    )
    return Shift(name, size, "the rows are unlike the reference's", size >= 1.5 * LARGE)


def _views(fitted: Block, own: Block) -> Iterator[tuple[Array, Array]]:
    """A number for each row of both blocks: its place along the shift, and its length."""
    if not sparse.issparse(fitted):
        fitted, own = (np.nan_to_num(dense(block, np.float32)) for block in (fitted, own))
    halves = [np.arange(block.shape[0]) % 2 for block in (fitted, own)]
    along = [np.zeros(len(half)) for half in halves]
    # Each half is projected on the direction that the other shows, which it cannot have caused.
    for half in (0, 1) if own.shape[0] > 1 else ():
        means = [
            np.ravel(b[h != half].mean(axis=0)) for b, h in zip((fitted, own), halves, strict=True)
        ]
        direction = np.nan_to_num(means[1] - means[0])
        for block, found, of_row in zip((fitted, own), along, halves, strict=True):
            found[of_row == half] = block[of_row == half] @ direction
        centre, spread = (f(along[0][halves[0] == half]) for f in (np.median, np.std))
        for found, of_row in zip(along, halves, strict=True):
            found[of_row == half] = (found[of_row == half] - centre) / (spread or 1)
    yield along[0], along[1]
    if not sparse.issparse(fitted):
        yield (
            np.log(square_lengths(fitted) + 1e-30).round(2),
            np.log(square_lengths(own) + 1e-30).round(2),
        )


def _itself(block: Block) -> Block:
    return block
