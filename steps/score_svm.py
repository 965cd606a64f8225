#!/usr/bin/env python3
"""Trains a hard-margin SVM for each enrolment and scores trials with it."""

from jfakit.runner.trial_scoring import main
from jfakit.systems.svm import Svm

if __name__ == "__main__":
    main(__doc__, Svm)
