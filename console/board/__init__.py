"""The open-bell board: a reading of the whole broker each second, its objectives and its incidents."""
