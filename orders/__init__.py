"""Orders, from the API through the RMS and the gateway to the exchange's door."""
