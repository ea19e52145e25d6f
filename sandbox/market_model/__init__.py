"""The market model: prices as a function of a seed and market time. It reads no clock and imports no Django."""
