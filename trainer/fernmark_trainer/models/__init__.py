"""Models before and after training: float and integer stages, .npz files, and the borrowed detector."""
