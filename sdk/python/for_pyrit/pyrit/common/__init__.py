"""Helpers that PyRIT's components share."""
