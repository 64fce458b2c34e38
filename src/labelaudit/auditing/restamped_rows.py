"""Link rows to the reference's that differ in one column only, such as the date of an export.

That column may differ by any amount, so the others must agree beyond chance.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import gammainc

from labelaudit.core.hashing import matrix_keys, mix
from labelaudit.core.rows import Array, Block
from labelaudit.detection.features.preprocessing import EMBEDDING_COLUMNS
from labelaudit.encoding.encoded_table import EncodedTable

# Were the columns independent, chance would make this many links in all.
CHANCE_LINKS = 0.01
# They seldom are, so for a link that stands alone so many columns count as one.
DEPENDENCE = 2
# The chance of so many links at the rate that the reference's own rows have, as a Poisson count.
SIGNIFICANCE = 1e-4


def restamped_links(own: EncodedTable, reference: EncodedTable, distinct: Array) -> Array:
    """Pairs among the `distinct` rows, which are numbered through both tables."""
    encoder, links = reference.encoder, [np.empty((2, 0), np.intp)]
    singles = [part for part in encoder.parts if not (part.in_run or part.encoder.is_block)]
    is_own = distinct < len(own.keys)
    # Among very many columns, one cannot keep near-copies apart.
    if not 0 < len(singles) < EMBEDDING_COLUMNS or is_own.all() or not is_own.any():
        return links[0]
    spans = [slice(p.span.start, p.span.start + p.encoder.width) for p in singles]
    hashed = partial(_column_keys, [*spans, *encoder.blocks])
    keys = np.concatenate([table.rows.collect(hashed) for table in (own, reference)])[distinct].T
    whole, surprise = keys.sum(axis=0), sum(map(_surprise, keys))
    needed = np.log(is_own.sum() * (~is_own).sum() / CHANCE_LINKS)
    for column in keys[: len(singles)]:
        rarity = (surprise - _surprise(column)) / needed
        ours, theirs = (np.flatnonzero((rarity > 1) & side) for side in (is_own, ~is_own))
        pairs, n_repeats = _matches(whole - column, ours, theirs)
        # The reference shows how often such rows are apart by right, as in a panel.
        usual = (2 * n_repeats + 1) * len(ours) / max(len(theirs), 1)
        many = gammainc(pairs.shape[1], usual) < SIGNIFICANCE
        lone = (rarity[pairs[0]] > DEPENDENCE) & (n_repeats == 0)
        links.append(distinct[pairs[:, many | lone]])
    return np.hstack(links)


def _matches(keys: Array, ours: Array, theirs: Array) -> tuple[Array, int]:
    """The pairs with equal keys, and how many of `theirs` repeat a key among themselves."""
    known = pd.Index(keys[theirs])
    repeats = known.duplicated()
    twins = known[~repeats].get_indexer(keys[ours])
    pairs = np.array([ours[twins >= 0], theirs[~repeats][twins[twins >= 0]]])
    return pairs, int(repeats.sum())


def _column_keys(spans: list[slice], block: Block) -> Array:
    keys = (matrix_keys(block[:, span].astype(np.float32)) for span in spans)
    return np.column_stack([mix(own, np.array([at], np.uint64)) for at, own in enumerate(keys)])


def _surprise(keys: Array) -> Array:
    """The nats of another row's having the same value."""
    codes = pd.factorize(keys)[0]
    return np.log(len(keys) / np.maximum(np.bincount(codes) - 1, 1))[codes]
