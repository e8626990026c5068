"""The types that the packages hand to each other."""
