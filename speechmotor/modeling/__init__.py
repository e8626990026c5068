"""Estimators, recipes, validation and change over time. No audio, no files."""
