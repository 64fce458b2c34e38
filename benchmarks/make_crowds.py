"""Simulate annotators on tables with known classes, as cases for annotators.py.

    python benchmarks/make_crowds.py FOLDER TABLE.csv...

Each table needs a column `label`. There are two crowds, each with 1 and with 3 answers an item.
"people" differ in skill, err more on items that a forest finds hard and toward its second choice,
and one in ten guesses. "models" are eight classifiers, each trained on a few other rows.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold, cross_val_predict

ITEMS, PEOPLE, MODELS = 1000, 40, 8


def matrix(table):
    if "text" in table:
        return TfidfVectorizer(min_df=2, max_features=3000).fit_transform(table.text)
    return pd.get_dummies(table.drop(columns="label")).fillna(0).to_numpy(float)


def people(X, y, n, rng):
    forest = ExtraTreesClassifier(40, min_samples_leaf=2, random_state=0)
    folds = KFold(3, shuffle=True, random_state=0)
    odds = cross_val_predict(forest, X, y, cv=folds, method="predict_proba")[:n] + 0.02
    ease = np.log(odds[np.arange(n), y[:n]])
    hardness = (ease.mean() - ease) / ease.std() * 0.6 + rng.normal(0, 0.8, n)
    odds[np.arange(n), y[:n]] = 1e-12
    answers = []
    for _ in range(PEOPLE):
        habit = rng.normal(0, 0.7, odds.shape[1])
        slip = (np.log(odds) + habit + rng.gumbel(size=odds.shape)).argmax(axis=1)
        errs = rng.logistic(size=n) < hardness + rng.normal(-2, 0.9)
        guess = (2 * habit + rng.gumbel(size=odds.shape)).argmax(axis=1)
        answers.append(guess if rng.random() < 0.1 else np.where(errs, slip, y[:n]))
    return np.array(answers), rng.lognormal(0, 1, PEOPLE)


def models(X, y, n, rng):
    answers = []
    for seed in range(MODELS):
        rows = rng.choice(np.arange(n, len(y)), int((len(y) - n) * 10 ** rng.uniform(-1.3, -0.2)))
        model = ExtraTreesClassifier(int(rng.integers(1, 12)), random_state=seed)
        answers.append(model.fit(X[rows], y[rows]).predict(X[:n]))
    return np.array(answers), np.ones(MODELS)


def main(folder, *paths):
    Path(folder).mkdir(exist_ok=True)
    for seed, path in enumerate(map(Path, paths)):
        rng = np.random.default_rng(seed)
        table = pd.read_csv(path).sample(frac=1, random_state=0, ignore_index=True).head(4000)
        X, (y, names) = matrix(table), pd.factorize(table.label)
        n = min(ITEMS, len(y) * 2 // 3)
        for crowd in (people, models):
            answers, effort = crowd(X, y, n, rng)
            order = np.argsort(-np.log(effort) - rng.gumbel(size=(n, len(effort))), axis=1)
            for each in (1, 3):
                item, who = np.repeat(np.arange(n), each), order[:, :each].ravel()
                given = answers[who, item]
                case = table.iloc[item].assign(item=item, annotator=[f"w{a}" for a in who])
                case = case.assign(label=names[given], true_label=names[y[item]])
                case["is_error"] = (given != y[item]).astype(int)
                case.to_csv(Path(folder, f"{path.stem}_{crowd.__name__}_{each}.csv"), index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
