"""Who may do what, the one way in which staff change anything, and the record of it."""
