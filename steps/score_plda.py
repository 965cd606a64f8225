#!/usr/bin/env python3
"""Scores trials with a PLDA model."""

from jfakit.runner.trial_scoring import main
from jfakit.systems.plda import PldaSystem

if __name__ == "__main__":
    main(__doc__, PldaSystem, "plda")
