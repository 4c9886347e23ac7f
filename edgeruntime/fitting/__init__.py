"""Fitting faces: the engine, and the faces that it gives with their measures."""
