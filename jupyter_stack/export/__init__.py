"""Stacks outside the notebook: scikit-learn estimators and saved files."""
