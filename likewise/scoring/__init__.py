"""From pairs of texts to scores and decisions."""
