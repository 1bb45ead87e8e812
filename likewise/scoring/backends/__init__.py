"""The runtimes that a model can run on."""
