"""Pure array functions that several packages need."""
