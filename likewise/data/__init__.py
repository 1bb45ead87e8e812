"""Pairs, records and labels: loading, auditing and splitting them."""
