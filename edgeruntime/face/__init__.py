"""A face as users get it: a view of one integer vector, and its JSON and CSV."""
