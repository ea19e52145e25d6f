"""The open-bell board and the incident pages. `ops` collects the readings that they show."""
