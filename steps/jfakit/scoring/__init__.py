"""From raw scores to likelihood ratios and their metrics."""
