"""The parts of `bench orders` that run inside the broker's Django."""
