"""Readers. Each yields Arrow-backed batches, 0-based and half-open, and knows nothing of the store."""
