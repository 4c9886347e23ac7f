"""The tracking daemon: its settings, its loop, and its life as a service."""
