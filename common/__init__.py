"""Code shared by every part of the broker. Nothing here knows about accounts or orders."""
