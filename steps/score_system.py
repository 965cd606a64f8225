#!/usr/bin/env python3
"""Scores trials with a system of any kind."""

from jfakit.runner.trial_scoring import main

if __name__ == "__main__":
    main(__doc__)
