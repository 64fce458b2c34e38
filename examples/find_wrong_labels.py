"""Plant wrong labels in scikit-learn's handwritten digits, and find them."""

import numpy as np
from sklearn.datasets import load_digits

from labelaudit import RateReductionAuditor

X, truth = load_digits(return_X_y=True)
rng = np.random.default_rng(0)
planted = rng.choice(len(truth), 90, replace=False)
y = truth.copy()
y[planted] = (y[planted] + rng.integers(1, 10, len(planted))) % 10

auditor = RateReductionAuditor().fit(X, y)

print(f"The pixels explain {auditor.explained_bits_:.2f} of {auditor.label_bits_:.2f} label bits.")
found = auditor.flagged_[planted].sum()
print(f"Flagged {auditor.flagged_.sum()} rows, among them {found} of the 90 planted.")
print("\n row  given  suggested  true  suspicion")
for row in auditor.ranking_[:5]:
    suggested, suspicion = auditor.suggested_labels_[row], auditor.suspicion_[row]
    print(f"{row:4}  {y[row]:5}  {suggested:9}  {truth[row]:4}  {suspicion:9.4f}")
