"""Self-contained pages: templates, and the figures inside them."""
