"""The RMS process: the one writer of its accounts. `core/` decides; the modules here do its I/O."""
