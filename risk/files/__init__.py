"""Readers of the clearing corporation's files, in the manner of `marketdata.files`."""
