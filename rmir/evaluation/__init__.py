"""Evaluation against gold labels: clustering metrics, detection costs and DET curves."""
