"""The plugin contracts, the architectures, the optimiser, and the loop that joins them."""
