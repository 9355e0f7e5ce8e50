"""The read-only HTTP service of `whyrec serve`. It needs the extra `serve`."""
