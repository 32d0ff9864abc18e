"""Manifests, publishing and the DuckDB connection."""
