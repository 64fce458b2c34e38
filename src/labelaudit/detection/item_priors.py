"""What the features say about every class of every item, with the item's own answers left out."""

from dataclasses import replace
from functools import partial

import numpy as np

from labelaudit.core.rows import Array, Block
from labelaudit.detection.detector import SCORED_CELLS, Detector, Round, score_rows
from labelaudit.detection.model import Problem
from labelaudit.detection.scorers.protocol import Metadata
from labelaudit.detection.training_set import TrainingSet
from labelaudit.targets.answers.confusion import even_evidence, normalised
from labelaudit.targets.answers.weighing import SHARPEN, weigh_scores
from labelaudit.targets.target import Assessment

# Among many items, one is scored again only if its assessment and answers leave more doubt.
SETTLED = 0.1


def item_priors(
    problem: Problem, training: TrainingSet, last: Round, found: Assessment
) -> Array | None:
    """(items, k) logits of the true classes, if the problem's rows are items with answers."""
    if (answers := problem.answers) is None:
        return None
    examples, k = training.examples, problem.target.n_classes
    # With class 0 as every row's own, the candidates come in the order of the classes.
    first_class = problem.target.with_codes(np.zeros(answers.n_items, np.int32))
    metadata = replace(problem.metadata, target=first_class, left_out=last.left_out)

    sample = np.sort(last.positions[: SCORED_CELLS // k])
    votes, known = answers.votes.of_items(sample), answers.known[sample]
    score = partial(_scores, last.detector, metadata=metadata[sample])
    scores = problem.rows.on_sample(sample, score)
    weighed = weigh_scores(scores, votes, known)
    logits = np.zeros((answers.n_items, k), np.float32)
    wanted = examples.of_row < 0
    wanted[examples.positions] = True
    copies = np.flatnonzero(~wanted)
    if answers.n_items >= 2 * len(sample):
        # The fit has compared each item's label with its best rival. Take all rivals for as good.
        target, every = problem.metadata.target, np.arange(answers.n_items)
        logits += SHARPEN * found.preference[:, None]
        logits[every, target.codes] = 0
        doubt = 1 - normalised(logits + even_evidence(answers.votes))[every, target.codes]
        wanted &= (doubt > SETTLED) | ~target.labelled
    logits[sample], wanted[sample] = np.tensordot(weighed[0], scores, 1) + weighed[1], False
    if wanted.any():
        in_full = problem.rows.collect(partial(_logits, last.detector, *weighed), metadata, wanted)
        logits[wanted] = in_full[wanted]
    logits[copies] = logits[examples.positions[examples.of_row[copies]]]
    return logits


def _scores(detector: Detector, block: Block, metadata: Metadata) -> Array:
    scores = score_rows(detector.space, detector.ensembles, block, metadata, every_class=True)
    return np.ascontiguousarray(scores.values.swapaxes(1, 2), np.float32)


def _logits(
    detector: Detector,
    weights: Array,
    biases: Array,
    block: Block,
    metadata: Metadata,
    wanted: Array,
) -> Array:
    found, step = np.zeros((len(wanted), len(biases)), np.float32), SCORED_CELLS // len(biases)
    places = np.flatnonzero(wanted)
    for start in range(0, len(places), step):
        rows = places[start : start + step]
        scores = _scores(detector, block[rows], metadata[rows])
        found[rows] = np.tensordot(weights, scores, 1) + biases
    return found
