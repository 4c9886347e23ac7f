"""Evaluations and models as text, plots and HTML."""
