# The default bi-encoder, and a pretrained cross-encoder that reads the likely pairs.
cascade: true
