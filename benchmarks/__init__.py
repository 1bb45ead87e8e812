"""Benchmarks of likewise beside sentence-transformers. Run each as `python -m benchmarks.NAME DATA`."""
