"""The part of a model that needs no torch: its settings, head kinds, windows and rules on tokens.

These files are copied into every checkpoint beside those of `modeling`, so they import only NumPy and each other.
They stand apart from `modeling` because importing that package must register the Auto classes, which loads torch.
"""
