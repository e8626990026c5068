"""Voices, articulators and cohorts with known truth, written in real device formats."""
