"""The format's version, and the names of the files that a checkpoint's own code must know."""

FORMAT_VERSION = 2

CONFIG = "config.json"
METRICS = "metrics.json"
CARD = "README.md"
PLOT = "curves.png"
CODE_ENTRY = "modeling_likewise.py"
STALE = ".stale"

BI_ENCODER = "likewise-bi-encoder"
CROSS_ENCODER = "likewise-cross-encoder"
ENSEMBLE = "likewise-ensemble"
# A pretrained classifier keeps its own model type, and has our settings under this key.
CLASSIFIER_KEY = "likewise"
