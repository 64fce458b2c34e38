"""The default method: leave-one-out scorers, calibrated together with a model of the noise.

It is one fit for every kind of label. A `Recipe` supplies the steps that differ.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import logit

from labelaudit.core.rows import Array
from labelaudit.core.threads import parallel_map
from labelaudit.detection import cut_off, feedback, verdict
from labelaudit.detection.checkable import Check
from labelaudit.detection.detector import CalibratedModel, Detector, Round, score_rows
from labelaudit.detection.findings import FlagRules, Measures, RowFindings
from labelaudit.detection.model import Model, Problem
from labelaudit.detection.recipes.for_classes import ClassRecipe
from labelaudit.detection.recipes.for_values import ValueRecipe
from labelaudit.detection.recipes.recipe import Recipe
from labelaudit.detection.sampling import LEAST_TRUST, Sample
from labelaudit.detection.scorers.ensemble import Ensemble
from labelaudit.detection.scorers.regressions import Regressions
from labelaudit.detection.training_set import TrainingSet
from labelaudit.detection.verdict import CONVINCING, Evidence, Queue, Verdict
from labelaudit.targets.classes.evidence import dependence

# Below this suspicion a label keeps nearly all its weight, so a rough figure will do.
TRUSTED = 0.1


def fit_calibrated(problem: Problem) -> tuple[Model, RowFindings]:
    """Fit in one or two rounds, and judge every row."""
    target, training = problem.target, TrainingSet.draw(problem)
    recipe = (ClassRecipe if target.kind == "class" else ValueRecipe)(problem, training)

    # In the first round no row's label reaches its own scores, so it shows what can be checked.
    sample = training.small if target.second_round else training.large
    first = last = fit_round(recipe, sample, sample.metadata.taught.first_trust())
    check = recipe.check(first)

    # The second weighs each label by the first's belief in it, so that wrong ones stop teaching.
    if target.second_round:
        last = fit_round(recipe, training.large, _trust(recipe, first), first, check)

    # The evidence for noise sets the bar for flags.
    groups, doubts = problem.groups, last.assessment.log_odds
    together = 1.0 if groups is None else dependence(doubts, groups[last.positions])
    evidence, queue = recipe.weigh(last, together)

    # Every row is measured, and the queue is made as long as the evidence warrants.
    stages = recipe.stages(last, len(training.examples.positions), queue.bar)
    detector = replace(last.detector, exact=recipe.exact_codes(first))
    measures = _measure_fitted(recipe, last, replace(detector, stages=stages))
    rules = recipe.rules(last, check, measures, queue.bar)
    rules, findings, nats, n_excused = _judge(recipe, last, measures, rules, evidence, queue)

    if training.large.n_folds > 1:  # new rows are in no group
        whole = _fit_scorers(recipe, training.large, last.trust, first, None)
        detector = replace(detector, ensembles=[whole])
    model = CalibratedModel(
        rules=rules,
        explained_bits=check.bits,
        verdict=Verdict(
            finding=verdict.find(check.possible, nats >= CONVINCING, findings.flagged),
            nats=nats,
            reach=evidence.reach * check.possible,
            recognition=check.recognition,
            evidence=evidence,
            n_merged=training.n_merged,
            n_excused=n_excused,
            queue=queue,
        ),
        near_copies=training.near_copies,
        importance=training.space.prepare.importance,
        detector=detector,
    )
    return recipe.complete(model, first, last, check, measures), findings


def fit_round(
    recipe: Recipe,
    fitted: Sample,
    trust: Array,
    first: Round | None = None,
    check: Check | None = None,
) -> Round:
    """Fit the scorers to a sample, with weights times `trust`, and calibrate on the small one."""
    problem, training, small = recipe.problem, recipe.training, recipe.training.small
    is_sure = np.isin(fitted.examples, training.examples.of_row[problem.trusted])
    trust = np.where(is_sure, 1, np.maximum(trust, LEAST_TRUST))
    ensembles = parallel_map(partial(_fit_scorers, recipe, fitted, trust, first), fitted.held_out)

    left_out = np.zeros(len(problem.weights), np.float32)
    left_out[fitted.positions] = fitted.left_out(trust)
    metadata = replace(small.metadata, left_out=left_out[small.positions])
    pieces = small.rows.map(partial(score_rows, training.space, ensembles), metadata)
    scores = pieces[0].join(pieces, small.order)

    own_trust = trust[fitted.places(small.positions[small.order])]
    detector, scores, assessment = recipe.calibrate(ensembles, scores, own_trust, check)
    return Round(detector, trust, left_out, small, scores, assessment)


def _fit_scorers(
    recipe: Recipe, sample: Sample, trust: Array, first: Round | None, without: int | None
) -> Ensemble | Regressions:
    """The scorers, fitted to the sample `without` one fold."""
    start = partial(recipe.scorers(first), grouped=without is not None)
    weights = sample.weights_without(without, trust)
    return sample.rows.accumulate(start, sample.metadata.taught, weights).solve()


def _trust(recipe: Recipe, first: Round) -> Array:
    """The first round's belief in each label of the large sample."""
    large = recipe.training.large
    trust = np.full(len(large.positions), np.nan)
    trust[large.places(first.positions)] = first.assessment.trust
    rest = np.flatnonzero(np.isnan(trust))
    if len(rest):
        stages = recipe.stages(first, len(trust), logit(TRUSTED))
        assess = replace(first.detector, stages=stages).assess
        trust[rest] = large.rows.select(rest).collect(assess, large.metadata[rest]).trust
    return trust


def _measure_fitted(recipe: Recipe, last: Round, detector: Detector) -> Measures:
    """Measure the rows of the fit. Copies, and rows that calibrated it, are not assessed again."""
    problem, examples = recipe.problem, recipe.training.examples
    wanted = examples.unassessed(last.positions)
    measure = partial(detector.measure, like=last.assessment[:1])
    metadata = replace(problem.metadata, left_out=last.left_out)
    measures = problem.rows.collect(measure, metadata, problem.inside, wanted)
    measures.assessment[last.positions] = last.assessment
    examples.share_with_copies(measures.assessment)
    return measures


def _judge(
    recipe: Recipe,
    last: Round,
    measures: Measures,
    rules: FlagRules,
    evidence: Evidence,
    queue: Queue,
) -> tuple[FlagRules, RowFindings, float, int]:
    """The rules for new rows, the findings, the nats, and how many flags a review lifted."""
    problem, found = recipe.problem, measures.assessment
    target, before = problem.target, problem.metadata.target
    is_open = problem.inside & ~problem.trusted & rules.can_flag(target)
    nats = evidence.nats
    if nats < CONVINCING:
        distinct = recipe.training.examples.positions
        rare = recipe.rare_error_nats(last, found, distinct[is_open[distinct]])
        rare /= evidence.dependence
        nats = rare if rare >= CONVINCING else nats
    for_new_rows = rules
    if problem.corrected.any():  # a person has found some, which settles it
        nats = max(nats, CONVINCING)
    else:
        warranted = partial(queue.warranted_bar, found.log_odds[is_open], nats)
        for_new_rows = replace(rules, bar=warranted(new_rows=True))
        rules = replace(rules, bar=warranted())
    convinced = nats >= CONVINCING
    findings = rules.apply(measures, target, problem.trusted, convinced=convinced)
    if not (problem.reviewed and problem.trusted.any()):
        return for_new_rows, findings, nats, 0

    sampled = cut_off.spans_ranking(found.log_odds[problem.trusted], found.log_odds[is_open])
    found.log_odds[:] = feedback.revise(problem, recipe.training, measures)
    found.alternative[problem.corrected] = before.encoded[problem.corrected]
    if sampled:
        rules = replace(rules, bar=max(rules.bar, cut_off.best_bar(found.log_odds[is_open])))
    revised = rules.apply(measures, target, problem.trusted, convinced=convinced)
    return for_new_rows, revised, nats, max(int(findings.flagged.sum() - revised.flagged.sum()), 0)
