"""Records of one table or two that stand for the same thing: candidates, evidence, labels and links."""
