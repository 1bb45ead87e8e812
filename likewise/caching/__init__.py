"""A cache of answers that keeps a bound on its share of wrong hits."""
