"""Using a trained model: on pairs, on files, and over collections of texts."""
