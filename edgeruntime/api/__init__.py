"""What users call: `Model`, `Tracker` and `draw`. It checks their arguments and joins the parts below."""
