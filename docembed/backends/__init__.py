"""Where training and embedding run."""
