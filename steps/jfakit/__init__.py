"""Speaker verification and forensic voice comparison by factor analysis."""

__version__ = "0.1.0"
