"""Measures our builds against what the papers claim."""
