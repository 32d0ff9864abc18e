"""Validation, comparison and genes."""
