"""The stage runner and the executor."""
