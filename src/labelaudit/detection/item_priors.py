"""What the features say about every class of every item, with the item's own answers left out."""

from dataclasses import replace
from functools import partial

import numpy as np

from labelaudit.core.rows import Array, Block
from labelaudit.detection.detector import SCORED_CELLS, Detector, score_rows
from labelaudit.detection.model import Problem
from labelaudit.detection.rounds import Round
from labelaudit.detection.scorers.protocol import Metadata
from labelaudit.detection.training_set import TrainingSet
from labelaudit.targets.answers.confusion import even_evidence, normalised
from labelaudit.targets.answers.weighing import weigh_scores

# Among many items, the quick scorers settle one if they and its answers leave less doubt than this.
SETTLED = 0.02


def item_priors(problem: Problem, training: TrainingSet, last: Round, trust: Array) -> Array | None:
    """(items, k) logits of the true classes, if the problem's rows are items with answers."""
    if (answers := problem.answers) is None:
        return None
    examples, large, k = training.examples, training.large, problem.target.n_classes
    left_out = np.zeros(answers.n_items, np.float32)
    left_out[large.positions] = large.left_out(trust)
    # With class 0 as every row's own, the candidates come in the order of the classes.
    first_class = problem.target.with_codes(np.zeros(answers.n_items, np.int32))
    metadata = replace(problem.metadata, target=first_class, left_out=left_out)

    sample = np.sort(last.sample.positions[last.sample.order[: SCORED_CELLS // k]])
    votes, known = answers.votes.of_items(sample), answers.known[sample]
    score = partial(_scores, last.detector, metadata=metadata[sample])
    names, scores = problem.rows.on_sample(sample, score)
    weighed = weigh_scores(scores, votes, known)
    logits = np.zeros((answers.n_items, k), np.float32)
    wanted = examples.of_row < 0
    wanted[examples.positions] = True
    copies = np.flatnonzero(~wanted)
    if answers.n_items >= 2 * len(sample):
        quick = replace(last.detector, ensembles=[e.quick() for e in last.detector.ensembles])
        probe = partial(_scores, quick, metadata=metadata[sample[:1]])
        kept = np.isin(names, problem.rows.on_sample(sample[:1], probe)[0])
        roughly = weigh_scores(scores[kept], votes, known)
        logits = problem.rows.collect(partial(_logits, quick, *roughly), metadata, wanted)
        wanted &= normalised(logits + even_evidence(answers.votes)).max(axis=1) < 1 - SETTLED
    logits[sample], wanted[sample] = np.tensordot(weighed[0], scores, 1) + weighed[1], False
    if wanted.any():
        in_full = problem.rows.collect(partial(_logits, last.detector, *weighed), metadata, wanted)
        logits[wanted] = in_full[wanted]
    logits[copies] = logits[examples.positions[examples.of_row[copies]]]
    return logits


def _scores(detector: Detector, block: Block, metadata: Metadata) -> tuple[tuple[str, ...], Array]:
    scores = score_rows(detector.space, detector.ensembles, block, metadata, every_class=True)
    return scores.names, np.ascontiguousarray(scores.values.swapaxes(1, 2), np.float32)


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
        scores = _scores(detector, block[rows], metadata[rows])[1]
        found[rows] = np.tensordot(weights, scores, 1) + biases
    return found
