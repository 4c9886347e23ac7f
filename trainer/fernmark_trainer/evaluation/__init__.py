"""Measuring a model on labelled faces. docs/evaluation.md explains the figures."""
