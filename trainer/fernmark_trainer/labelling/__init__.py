"""Labelling faces with a teacher model, and turning them through its mesh. docs/labelling.md is the guide."""
