"""The parts of `bench dashboard`."""
