"""The preview page, the event stream, and health and metrics."""
