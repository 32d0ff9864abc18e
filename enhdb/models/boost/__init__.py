"""Gradient-boosted trees on whatever inputs a sample has."""
