"""Decoding, degrading and measuring audio."""
