"""The files that the exchange, its clearing house and the depository write at the close."""
