"""Find and repair mistyped numbers, in the diabetes data that comes with scikit-learn."""

from sklearn.datasets import load_diabetes

from labelaudit import audit

patients = load_diabetes(as_frame=True, scaled=False).frame

# Total cholesterol, with a slipped decimal point, a wrong sign and a stand-in.
patients.loc[10, "s1"] *= 10
patients.loc[20, "s1"] *= -1
patients.loc[30, "s1"] = 999

result = audit(patients, "s1")
print(result, end="\n\n")
print(result.top(3)[["given_label", "suggested_label", "expected_low", "expected_high", "slip"]])

# A person would fill in this column: keep, accept, drop, or the right number.
sheet = result.review_sheet(top=3).assign(decision="accept")
print(result.apply(sheet).changes)
