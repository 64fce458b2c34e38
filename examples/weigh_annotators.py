"""Find the careless annotator, a label for each item, and the items to ask about again."""

import numpy as np
from sklearn.datasets import load_digits

from labelaudit import audit

digits, rng = load_digits(as_frame=True), np.random.default_rng(0)
error_rates = {"careful": 0.03, "quick": 0.15, "new": 0.25, "guessing": 0.9}

# Two of the four annotators answer each item.
items = np.repeat(np.arange(len(digits.data)), 2)
who = rng.random((len(digits.data), 4)).argsort(axis=1)[:, :2].ravel()
errs = rng.random(len(who)) < np.array(list(error_rates.values()))[who]
answers = digits.data.iloc[items].assign(
    image=items,
    annotator=np.array(list(error_rates))[who],
    digit=(digits.target.to_numpy()[items] + errs * rng.integers(1, 10, len(who))) % 10,
)

result = audit(answers, "digit", annotator="annotator", item="image")
print(result)
print(result.annotators.round(2).to_string())
print(f"Right: {1 - errs.mean():.1%} of the answers, ", end="")
print(f"{np.mean(result.consensus['label'] == digits.target):.1%} of the consensus")
print(result.ask_again(5))
