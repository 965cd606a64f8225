#!/usr/bin/env python3
"""Scores trials with a UBM (relevance MAP), an LFA or a JFA model.

The config's [scoring] chooses linear or frame-level top-N scoring, the compensation, and reverse scoring.
"""

from jfakit.stages.score_trials import main

if __name__ == "__main__":
    main(__doc__, "map")
