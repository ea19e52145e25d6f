"""What each process says about itself: metrics, health and logs."""
