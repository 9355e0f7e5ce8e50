"""The presets, installed as `whyrec.presets`."""
