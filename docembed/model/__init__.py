"""A trained model: the settings that ask for it, its training, its use and its file."""
