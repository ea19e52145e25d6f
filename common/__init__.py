"""What every part of the broker shares. Nothing here knows about accounts or orders."""
