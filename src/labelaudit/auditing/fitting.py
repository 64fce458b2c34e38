"""Encode a table and fit the auditor, until no column vouches for the labels unnoticed."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from labelaudit.auditing.job import Job, no_report
from labelaudit.auditing.labels import Labels
from labelaudit.auditing.per_row import read_groups
from labelaudit.auditing.table_fit import TableFit
from labelaudit.auditing.trial import TRIAL_ROWS, Trials
from labelaudit.core.rows import Array, sample_of
from labelaudit.encoding.encoded_table import EncodedTable, encode_table
from labelaudit.encoding.roles.registry import make_encoders
from labelaudit.encoding.roles.role import Column, Context
from labelaudit.encoding.table_encoder import TableEncoder
from labelaudit.encoding.vouching import plain_cases
from labelaudit.encoding.vouching.profile import Profile


def fit_table(job: Job, labels: Labels, pred_probs: Array | None) -> TableFit:
    """Leave out the columns that plainly vouch for the labels, fit, and try the doubtful ones."""
    # A corrected row is no longer the label that a column may have been made from.
    compared = job.sample[(labels.target.labelled & ~labels.settled)[job.sampled]]
    profiles = _profiles(job, labels, compared)
    keys = plain_cases.keys(profiles)
    columns, key = _without_plain_cases(job, labels, profiles, keys)
    fit = _fit(job, labels, pred_probs, columns, key)
    if job.is_plain:
        return fit

    keys = {name: impurity for name, impurity in keys.items() if name != key}
    leaks, rests_on = _try_columns(fit, compared.index.to_numpy(), profiles, keys)
    if not leaks:
        return replace(fit, rests_on=rests_on)
    key = key or next((name for name in leaks if name in keys and job.can_group), None)
    why = "it could hide wrong labels, which the other columns check without it"
    columns |= {
        name: Column(name, "groups" if name == key else plain_cases.COPY, why) for name in leaks
    }
    return _fit(job, labels, pred_probs, columns, key)


def refit(fit: TableFit, left_out: list[Column]) -> TableFit:
    """The same fit, with these verdicts on some of its columns."""
    columns = {column.name: column for column in [*fit.columns, *left_out]}
    job = replace(fit.job, groups=fit.options["groups"], report=no_report)
    rests_on = tuple(name for name in fit.rests_on if columns[name].used)
    return replace(_fit(job, fit.labels, None, columns, None), rests_on=rests_on)


def _profiles(job: Job, labels: Labels, compared: pd.DataFrame) -> list[Profile]:
    """How each column that could vouch for the labels goes with them, in the `compared` rows."""
    if not len(compared):
        return []
    positions = compared.index.to_numpy()
    codes = pd.factorize(labels.target.as_classes().codes[positions], sort=True)[0]
    ranks = labels.target.codes[positions] if labels.target.kind == "number" else None
    return [
        Profile.of(column, compared[column.name], codes, ranks)
        for column in job.columns
        if column.name in job.free
        and column.role not in ("embedding", "image")
        and (column.used or column.role == "id")
    ]


def _without_plain_cases(
    job: Job, labels: Labels, profiles: list[Profile], keys: dict[str, float]
) -> tuple[dict[str, Column], str | None]:
    """Every column by name, and the one that groups the rows, if any does."""
    names = labels.target.as_classes().names
    columns = {column.name: column for column in job.columns}
    columns |= {p.column.name: plain_cases.review(p, job.label, names) for p in profiles}
    # An id, or a key without exceptions, needs no trial.
    sure = [name for name in keys if keys[name] == 0 or plain_cases.is_id(columns[name])]
    key = next(iter(sure), None) if job.can_group else None
    return columns | {name: _left_out(columns[name], key) for name in sure}, key


def _try_columns(
    fit: TableFit, positions: Array, profiles: list[Profile], keys: dict[str, float]
) -> tuple[list[str], tuple[str, ...]]:
    used = {column.name for column in fit.columns if column.used}
    profiles = [profile for profile in profiles if profile.column.name in used]
    keys = {name: impurity for name, impurity in keys.items() if name in used}
    tried = sample_of(np.arange(len(positions)), TRIAL_ROWS)
    return Trials(fit, positions, tried, profiles, keys).run()


def _left_out(column: Column, key: str | None) -> Column:
    if column.name == key:
        return plain_cases.as_key(column)
    return (
        Column(column.name, "id", "its rows share their label")
        if plain_cases.is_id(column)
        else column
    )


def _fit(
    job: Job, labels: Labels, pred_probs: Array | None, columns: dict[str, Column], key: str | None
) -> TableFit:
    job.report("Encoding the columns", None)
    groups = job.groups if key is None else read_groups(job.table, key)
    # Features learnt from labels would let the rows of a group vouch for each other.
    n_categories = sum(column.role == "category" for column in columns.values())
    context = Context(job.sample, job.table.n_rows, groups is None, job.text_model, n_categories)
    decided, encoders = make_encoders(list(columns.values()), context, job.encoder)
    features, has_features = job.features, bool(encoders) or job.features is not None
    if not has_features and job.answers and job.answers.votes.sizes.max() > 1:
        features = np.zeros((job.table.n_rows, 1), np.float32)  # the answers check each other
    n_extra = 0 if features is None else features.shape[1]
    if not encoders and not n_extra:
        raise ValueError(_nothing_to_use(job.label, decided))
    learnt_from = labels.target[job.sampled] if context.supervised else None
    encoder = TableEncoder(encoders, job.sample, learnt_from, n_extra)
    encoded = encode_table(job.table, encoder, features, job.report)
    if job.answers is None:
        labels = labels.without(unread_rows(encoded))

    job.report("Checking the labels", None)
    auditor = clone(job.auditor)
    if isinstance(auditor.embeddings, str):
        auditor.set_params(embeddings=encoder.embeddings())
    options: dict[str, Any] = {
        "sample_weight": job.weights,
        "groups": groups,
        "trusted": labels.trusted,
    }
    if pred_probs is not None:
        options["pred_probs"] = pred_probs
    if labels.earlier is not None:
        options["earlier_labels"] = labels.earlier
    if job.answers is not None:
        options["annotators"] = job.answers
    auditor.fit(encoded.rows, labels.target, **options)
    return TableFit(job, auditor, encoded, decided, labels, options, has_features=has_features)


def unread_rows(encoded: EncodedTable) -> Array:
    unread = encoded.unread()
    if unread.all():
        name, problem = next(iter(encoded.image_encoders[0].unread.values()))
        raise ValueError(f"No image can be read. The first, {name or 'in row 0'}, is {problem}.")
    return unread


def _nothing_to_use(label: str, columns: list[Column]) -> str:
    others = [f"{c.name!r} ({c.role}: {c.why})" for c in columns if c.name != label]
    listed = f" Left out: {', '.join(others[:5])}{', ...' if len(others) > 5 else ''}."
    return (
        f"No column is left to check {label!r} against.{listed if others else ''} "
        "Give a column a role to use it anyway, or pass features."
    )
