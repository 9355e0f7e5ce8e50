"""Results and releases in storage. Data is written once and never moved; a publish replaces one symlink."""
