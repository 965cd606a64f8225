#!/usr/bin/env python3
"""Trains joint factor analysis, m + Vy + Dz + Ux, by the regimen in the config's [jfa]."""

from jfakit.runner.system_training import main

if __name__ == "__main__":
    main(__doc__, "jfa")
