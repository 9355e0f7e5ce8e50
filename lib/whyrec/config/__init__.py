"""The settings, and the loading of configuration files."""
