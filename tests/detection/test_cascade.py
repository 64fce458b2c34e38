import numpy as np
import pytest
from sklearn.datasets import make_classification

from labelaudit import RateReductionAuditor
from labelaudit.detection.recipes import for_classes


@pytest.mark.parametrize("n_classes", [3, 14])
def test_a_cascade_flags_what_all_scorers_would(n_classes, monkeypatch):
    X, y = make_classification(
        12_500, 10, n_informative=8, n_classes=n_classes, class_sep=3, flip_y=0.1, random_state=0
    )
    plans, plan_stages = [], for_classes.plan_stages

    def noted(*arguments):
        plans.append(plan_stages(*arguments))
        return plans[-1]

    monkeypatch.setattr(for_classes, "plan_stages", noted)
    quick = RateReductionAuditor().fit(X, y).flagged_
    assert len(plans[-1]) > 1

    monkeypatch.setattr(for_classes, "plan_stages", lambda *arguments: [])
    full = RateReductionAuditor().fit(X, y).flagged_
    assert np.count_nonzero(quick != full) < 0.02 * full.sum()
