"""The parts of `bench reads` that run inside the broker's Django."""
