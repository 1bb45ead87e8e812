"""Metrics, calibration and thresholds, on arrays of probabilities and labels."""
