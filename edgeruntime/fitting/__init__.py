"""Fitting shapes to faces: starts, the fitter, the follower, and what vets their fits."""
