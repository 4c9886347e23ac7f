"""Turning one model file into another."""
