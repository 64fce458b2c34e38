"""Encode a table's labels as the reference's are. Those that it lacks come after its own."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.auditing.labels import named_missing
from labelaudit.core.records import Array
from labelaudit.core.strings import label_text, some_of
from labelaudit.encoding.label_reading import NO_LABEL, LabelCells
from labelaudit.targets.classes.class_target import MISSING, ClassTarget
from labelaudit.targets.classes.label_column import label_key
from labelaudit.targets.numbers.number_target import NumberTarget
from labelaudit.targets.tags.tag_target import TagTarget, objects

# Not before three digits, where it may mark thousands.
DECIMAL_COMMA = re.compile(r"^(-?\d+),(?!\d{3}$)(\d+)$")


def shared_numbers(cells: LabelCells, fitted: NumberTarget) -> NumberTarget:
    """The table's numbers, on the reference's scales and in its bands."""
    numbers = cells.numbers()
    if np.isnan(numbers).all():
        return fitted.with_encoded(numbers)
    form = replace(cells.number_form(numbers), decimals=fitted.form.decimals)
    return replace(fitted, encoded=numbers, form=form)


def shared_classes(given: ClassTarget, fitted: ClassTarget, *, merge: bool) -> ClassTarget:
    labels, places = _joined(given.labels, fitted.labels, merge)
    spellings: list[list[Any]] = [[] for _ in labels]
    for place, names in zip(places, given.spellings, strict=True):
        spellings[place] += names
    classes = pd.Series(objects(labels), dtype=object)
    if not all(isinstance(label, str) for label in labels):
        classes = classes.infer_objects()
    codes = np.array([*places, MISSING], np.int32)[given.codes]
    return ClassTarget(classes.to_numpy(), codes, spellings)


def shared_tags(read: Callable[..., TagTarget], fitted: TagTarget, *, merge: bool) -> TagTarget:
    given = read()
    if given.separator and fitted.separator and given.separator != fitted.separator:
        # A few cells may not show what stands between tags, or may show a comma within one.
        known = set(map(label_key, fitted.tags))
        readings = read(form=fitted.form), given
        given = min(readings, key=lambda found: len(set(map(label_key, found.tags)) - known))
    tags, places = _joined(given.tags, fitted.tags, merge)
    sets = {own: tuple(sorted({places[tag] for tag in own})) for own in set(given.encoded) - {None}}
    return replace(given, tags=tags, encoded=objects(map(sets.get, given.encoded)))


def gaps_among(written: ClassTarget, fitted: ClassTarget) -> Array:
    """The classes that are spelt like a gap, and are no class of the reference either."""
    return named_missing(written, list(NO_LABEL)) & ~named_missing(written, fitted.labels)


def as_fitted(target: Any, fitted: Any) -> tuple[Any, Array]:
    """The labels without those that the reference lacks, and the rows that had one."""
    k = fitted.n_outputs
    if target.kind == "class":
        new = target.codes >= k
        return fitted.with_codes(np.where(new, MISSING, target.codes).astype(np.int32)), new
    if target.kind == "number" or target.n_outputs == k:
        return fitted.with_encoded(target.encoded), np.zeros(len(target), bool)
    known = objects(tags and tuple(tag for tag in tags if tag < k) for tags in target.encoded)
    return fitted.with_encoded(known), known != target.encoded


def _exact_key(label: Any) -> str:
    return label if isinstance(label, str) else label_text(label)


def _value_key(label: Any) -> str:
    """What formats and languages write otherwise: 1, 1.0, 1,0 and True share it."""
    key = label_key(DECIMAL_COMMA.sub(r"\1.\2", label_key(label)))
    return {"false": "0", "true": "1"}.get(key, key)


def _joined(own: list[Any], fitted: list[Any], merge: bool) -> tuple[list[Any], list[int]]:
    """The labels of both, and the place of each of the table's `own` among them.

    They are spelt and typed as the table has them.
    """
    key = label_key if merge else _exact_key
    exact = {_exact_key(label): place for place, label in enumerate(fitted)}
    loose = {key(label): place for place, label in enumerate(fitted)}
    spelt_alike = set(map(key, own))
    free = {_value_key(fitted[at]): at for k, at in loose.items() if merge and k not in spelt_alike}
    labels, places = _typed_like(own, fitted), []
    for label in own:
        place = exact.get(_exact_key(label), loose.get(key(label)))
        if place is None:
            place = free.pop(_value_key(label), len(labels))
        labels[place : place + 1] = [label]
        places.append(place)
    if len(own) > 1 and min(places) >= len(fitted):
        ours, theirs = (some_of([f"{x!r:.30}" for x in some], 4, ", ") for some in (own, fitted))
        raise ValueError(
            f"The table and its reference have no label in common: it has {ours}, and the "
            f"reference has {theirs}. Write them the same way in both."
        )
    return labels, places


def _typed_like(own: list[Any], fitted: list[Any]) -> list[Any]:
    """A file has text where a frame has numbers, and a suggestion must fit the table's column."""
    if not own or type(own[0]) is type(fitted[0]):
        return list(fitted)
    if isinstance(own[0], str):
        return list(map(label_text, fitted))
    if isinstance(own[0], bool):
        return [{"1": True, "0": False}.get(_value_key(x), x) for x in fitted]
    numbers = pd.to_numeric(pd.Series(list(map(_value_key, fitted))), errors="coerce")
    return numbers.tolist() if numbers.notna().all() else list(fitted)
