"""Factor analysis of Baum-Welch statistics."""
