"""Making many varied pictures out of few labelled faces."""
