"""The pages of the board and of incidents. `ops` takes the readings that they show."""
