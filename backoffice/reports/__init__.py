"""A client's reports, and the broker's proofs about clients' money."""
