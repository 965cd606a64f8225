#!/usr/bin/env python3
"""Trains a hard-margin SVM for each enrolment and scores trials with it."""

from jfakit.stages.score_trials import main

if __name__ == "__main__":
    main(__doc__, "svm")
