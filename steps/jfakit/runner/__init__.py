"""Runs steps: their jobs, staleness and executors, and the work that several steps share."""
