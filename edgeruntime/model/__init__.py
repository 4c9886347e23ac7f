"""The arrays of a model, their file format and their validation."""
