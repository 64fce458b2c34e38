"""Find missing and extra tags, on the images of digits that come with scikit-learn."""

from sklearn.datasets import load_digits

from labelaudit import audit

digits = load_digits(as_frame=True)
facts = {"even": {0, 2, 4, 6, 8}, "prime": {2, 3, 5, 7}, "large": {5, 6, 7, 8, 9}}
tags = ["|".join(tag for tag in facts if digit in facts[tag]) for digit in digits.target]
table = digits.data.assign(tags=tags)

# A 2 that lacks a tag, and a 0 with one too many. The 1s have no tag at all, and that is right.
table.loc[12, "tags"] = "even"
table.loc[10, "tags"] = "even|large"

result = audit(table, "tags")
print(result, end="\n\n")
print(result.rows.loc[[10, 12], ["given_label", "suggested_label", "missing_tags", "extra_tags"]])
print(result.classes)
