"""Work that is too long for a page, done by a worker."""
