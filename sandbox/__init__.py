"""The simulated exchange and the demo around it. Off in production."""
