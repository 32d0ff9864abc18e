"""The predictors, and what they share."""
