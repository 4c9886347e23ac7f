"""Finding places that may hold a face: windows, scanning and grouping."""
