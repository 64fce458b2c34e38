import numpy as np
import pytest

from labelaudit.core.hashing import matrix_keys
from labelaudit.core.rows import Rows
from labelaudit.detection.sampling import Examples
from labelaudit.detection.scorers.protocol import Metadata
from labelaudit.targets.classes.class_target import ClassTarget


def examples(X, y):
    return Examples(
        Rows([X]),
        Metadata.of_new_rows(ClassTarget.parse(y, len(y))),
        np.ones(len(y)),
        matrix_keys(X),
    )


def test_copies_with_one_label_are_one_example():
    found = examples(np.array([[1.0], [2], [1], [1], [3]]), ["a", "b", "a", "b", None])
    assert found.of_row[0] == found.of_row[2] != found.of_row[3]
    assert found.of_row[4] == -1
    assert found.weights[found.of_row[0]] == 2 * found.weights[found.of_row[1]]


def test_a_sample_is_the_same_in_any_row_order_and_within_a_larger_one():
    rng = np.random.default_rng(0)
    X, y, order = rng.normal(size=(900, 2)), np.arange(900) % 3, rng.permutation(900)
    small = set(examples(X, y).sample(200).positions)
    assert small == set(order[examples(X[order], y[order]).sample(200).positions])
    assert small < set(examples(X, y).sample(500).positions)


def test_a_rare_class_is_sampled_whole_but_keeps_its_share():
    y = (np.arange(5000) < 25).astype(int)
    sample = examples(np.arange(5000.0)[:, None], y).sample(500)
    target = sample.metadata.target
    assert target.counts()[1] == 25
    assert target.counts(sample.weights) == pytest.approx([497.5, 2.5])
