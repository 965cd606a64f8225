"""The one way from audio to a likelihood ratio: extractors, the plan and the model."""
