"""Results in; terminal tables, plots, pages and exports out. Computes nothing."""
