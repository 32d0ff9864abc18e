"""A simulated experiment, and the commands run on it."""
