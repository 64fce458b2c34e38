"""Read from decisions which labels were wrong, and which rows make a valid sample."""

import warnings
from itertools import count, takewhile

from labelaudit.io.source import Table
from labelaudit.review.decisions import DecisionReader, Ruling
from labelaudit.review.earlier import decided_rows
from labelaudit.review.keys import Key
from labelaudit.review.sheet_reading import Entry, Sheet
from labelaudit.review.spot_check.draw import NO_VERDICT, Draw
from labelaudit.review.spot_check.estimator import estimate
from labelaudit.review.spot_check.strata import FEWEST
from labelaudit.targets.classes.label_column import label_key

NO_CHECK = (
    "These decisions hold no decided row of a spot check, and flagged rows alone say nothing about "
    "the others. Fill in the sheet from spot_check() (--spot-check), or do the check in the page."
)


class NoEstimateError(ValueError):
    """The decisions are sound, but hold too little of a spot check."""


def has_spot_check(sheets: list[Sheet]) -> bool:
    return any(Draw.unpack(entry.key.draw).turn for sheet in sheets for entry in sheet.entries)


def outcomes(table: Table, label: str, sheets: list[Sheet]) -> dict[Key, bool]:
    """Whether each decided row's label was wrong, under one of its keys."""
    if not sheets:
        return {}
    reader, keys, wrong = DecisionReader(table, label), {}, set()
    with warnings.catch_warnings(action="ignore"):  # locating the rows has named the disputes
        verdicts = [v for v in reader.verdicts(sheets) if v.key.draw != NO_VERDICT]
    for verdict in verdicts:
        row = verdict.key.state, verdict.key.row
        keys[row] = verdict.key
        if _changes_label(reader, verdict):
            wrong.add(row)
    return {key: row in wrong for row, key in keys.items()}


def estimate_errors(
    table: Table, label: str, sheets: list[Sheet], n_labelled: int
) -> dict[str, float]:
    """The estimate from the last spot check that got far enough, and all the other decisions."""
    located = decided_rows(table, label, sheets).rows
    wrong = outcomes(table, label, sheets)
    if 2 * len(located) < sum(not each for each in wrong.values()):
        raise ValueError(f"Most rows of these decisions are not in {table.name}.")
    refusals = []
    for at, key in reversed(_checks(sheets)):
        try:
            return _estimate_by(key, sheets, at, wrong, n_labelled)
        except NoEstimateError as refusal:
            refusals.append(refusal)
    raise refusals[0] if refusals else NoEstimateError(NO_CHECK)


def _estimate_by(
    drawn: Key, sheets: list[Sheet], at: int, wrong: dict[Key, bool], n_labelled: int
) -> dict[str, float]:
    """The estimate by the check that a row was `drawn` for, which starts in sheet number `at`."""
    state, check = drawn.state, Draw.unpack(drawn.draw)

    # A row has a place in the check's strata if any of its keys, decided or not, names one.
    places, turns = {}, {}
    for entry in (entry for sheet in sheets for entry in sheet.entries):
        draw = Draw.unpack(entry.key.draw)
        if (entry.key.state, draw.ranking) == (state, check.ranking):
            places[entry.key.row] = draw.stratum, draw.place
            if draw.turn and draw.seed == check.seed:
                turns[draw.turn] = draw, entry
    placed = {key for key in wrong if key.state == state and key.row in places}
    decided = {places[key.row]: wrong[key] for key in placed}
    sample = _sample(turns, decided)

    elsewhere = {key for key in wrong if wrong[key]} - placed
    older = {entry.key for sheet in sheets[:at] for entry in sheet.entries}
    before = max(check.found_before, sum(key.state != state for key in elsewhere & older))
    return estimate(sample, decided, n_labelled, before, max(len(elsewhere) - before, 0))


def _changes_label(reader: DecisionReader, verdict: Ruling) -> bool:
    key, action, label = verdict
    if key.shown:  # its annotators disagree, so one of them is wrong
        return True
    if action in ("keep", "drop"):
        return action == "drop"
    return label_key(label) != label_key(reader.label_of(key, key.given))


def _checks(sheets: list[Sheet]) -> list[tuple[int, Key]]:
    """For each check that has a decision, oldest first: its first sheet, and one of its keys."""
    found: dict[tuple[object, ...], tuple[int, Key]] = {}
    for at, sheet in enumerate(sheets):
        for key in (entry.key for entry in sheet.entries if entry.decision):
            if (draw := Draw.unpack(key.draw)).turn:
                found.setdefault((key.state, draw.ranking, draw.seed), (at, key))
    return list(found.values())


def _sample(
    turns: dict[int, tuple[Draw, Entry]], decided: dict[tuple[int, int], bool]
) -> list[Draw]:
    """The check's rows up to the first without a decision. The easy ones would be no sample."""

    def is_done(turn: int) -> bool:
        return turn in turns and (turns[turn][0].stratum, turns[turn][0].place) in decided

    sample = [turns[turn][0] for turn in takewhile(is_done, count(1))]
    gap = len(sample) + 1
    where = f" ({turns[gap][1].where})" if gap in turns else ""
    stop = f"A spot check counts only up to its first undecided row, which is number {gap}{where}."
    sizes = {draw.stratum: draw.size for draw in sample}
    whole = sample and len(sizes) == sample[0].n_strata and sum(sizes.values()) == len(sample)
    if len(sample) < FEWEST and not whole:
        raise NoEstimateError(f"{stop} Decide on at least the first {FEWEST}.")
    if gap in turns and any(turn > gap and entry.decision for turn, (_, entry) in turns.items()):
        warnings.warn(f"{stop} Decide on it to narrow the estimate.", stacklevel=6)
    return sample
