#!/usr/bin/env python3
"""Trains the session subspace U of latent factor analysis, m + Dy + Ux.

Several directories, or the conditions of one, are pooled, scaled or joined as lfa.combine says.
"""

from jfakit.runner.system_training import main

if __name__ == "__main__":
    main(__doc__, "lfa")
