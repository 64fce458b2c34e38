"""The overall results that annotators add."""

import json
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.auditing.answer_source import AnswerSource
from labelaudit.core.strings import one_line, plural, some_of
from labelaudit.detection.crowd import Crowd
from labelaudit.io.wide import WideTable
from labelaudit.targets.answers.profiles import LEAST_ANSWERS

# An item is worth asking about again below this confidence.
UNSURE = 0.8
# The summary names an annotator whose interval lies this far below the pool's accuracy.
BELOW_POOL = 0.05
LISTED = 100


def notes(source: AnswerSource, crowd: Crowd) -> list[str]:
    answers, found = crowd.answers, []
    unnamed = np.count_nonzero(~answers.annotators.labelled)
    if unnamed and answers.annotators.n_classes:
        have = plural(unnamed, "answer has", "answers have")
        found.append(f"{have} no annotator's name. Such answers share one estimate.")
    if repeated := np.count_nonzero(answers.counted >= 0) - int(crowd.fit.votes.sizes.sum()):
        found.append(
            f"{plural(repeated, 'answer repeats', 'answers repeat')} an annotator and an item. "
            "An annotator's answers to one item share one vote."
        )
    if source.items is not None and (lone := np.count_nonzero(~source.items.labelled)):
        have = plural(lone, "row has", "rows have")
        found.append(f"{have} no {source.item!r}, so each is an item of its own.")
    return found


def extended(
    summary: dict[str, Any],
    source: AnswerSource,
    crowd: Crowd,
    annotators: pd.DataFrame,
    consensus: pd.DataFrame,
) -> dict[str, Any]:
    accuracy = 1 - crowd.fit.rate
    doubted = annotators[
        (annotators["high"] < accuracy - BELOW_POOL) | (annotators["pattern"] != "")
    ]
    doubted = doubted[doubted["annotator"].notna() & (doubted["answers"] >= LEAST_ANSWERS)]
    about = {
        "column": source.annotator,
        "item": source.item,
        "detected": not source.asked,
        "annotators": int(annotators["annotator"].notna().sum()),
        "items": crowd.answers.n_items,
        "answers": len(crowd.flagged),
        "several_a_row": source.several is not None,
        "flagged": int(crowd.flagged.sum()),
        "alpha": crowd.fit.votes.alpha(),
        "accuracy": accuracy if crowd.finding == "wrong labels" else None,
        "unsure_items": int((consensus["confidence"] < UNSURE).sum()) * crowd.convinced,
        "n_doubted": len(doubted),
        "doubted": doubted.head(LISTED).to_dict("records"),
    }
    about = json.loads(json.dumps(about, default=str), parse_constant=lambda _: None)
    # What people answered is no outcome, so that caution does not apply.
    found = summary | {
        "caution": "",
        "annotation": about,
        "annotation_facts": _facts(about, source),
    }
    if isinstance(source.table, WideTable):
        found["label"] = some_of(source.table.annotators, 3, ", ")
    if crowd.finding != "cannot check" and crowd.compared[crowd.answers.items].mean() > 0.5:
        against = "each other and the columns" if crowd.has_features else "each other alone"
        found["verdict"] = (
            f"A {summary['strength']} check of the answers against {against}: it would catch "
            f"{summary['reach']:.0%} of random mistakes, but few that all annotators share."
        )
        found |= {"highest_error_rate": None}
    return found


def _facts(about: dict[str, Any], source: AnswerSource) -> list[list[str]]:
    who = plural(about["annotators"], "annotator")
    if about["column"] is not None:
        who += f" in {about['column']!r}" + " (found by its name)" * about["detected"]
    said = f"{plural(about['answers'], 'answer')} to {plural(about['items'], 'item')}"
    said += f", by {who}." if about["annotators"] else ", by unnamed annotators."
    if about["alpha"] is not None:
        said += f" Agreement (Krippendorff's alpha) is {about['alpha']:.2f}."
    if source.several is not None:
        flagged = plural(about["flagged"], "answer is", "answers are")
        said += f" {flagged} flagged; a row shows its most suspicious."
    weakest = [
        f"{one_line(str(row['annotator']), 30)} ("
        + (row["pattern"] or f"{row['low']:.0%} to {row['high']:.0%} right")
        + ")"
        for row in about["doubted"][:3]
    ]
    more = f" and {about['n_doubted'] - 3:,} more" * (about["n_doubted"] > 3)
    have = plural(about["unsure_items"], "item has", "items have")
    unsure = f"{have} a consensus under {UNSURE:.0%} sure."
    facts = {
        "Answers": said,
        "Weakest": ", ".join(weakest) + more,
        "Ask again": unsure * bool(about["unsure_items"]),
    }
    return [[heading, fact] for heading, fact in facts.items() if fact]
