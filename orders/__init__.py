"""Orders: their model and tables, their API and cache, the RMS's client, and the FIX gateway."""
