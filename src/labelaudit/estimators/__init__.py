"""The scikit-learn face: auditor, scorer and cleaning."""
