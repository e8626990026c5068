"""All HDF5: sessions, scores, cached features and model files."""
