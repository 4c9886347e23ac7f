"""The measurements behind the docs' figures. They need data or peers, and are run from a clone."""
