"""Validation and comparison of case recordings."""
