"""Everything that makes a model folder: training, calibration, ensembles, distillation and export."""
