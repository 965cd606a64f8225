#!/usr/bin/env python3
"""Trains the system that --system names: one of jfakit's, or your own."""

from jfakit.runner.system_training import main

if __name__ == "__main__":
    main(__doc__)
