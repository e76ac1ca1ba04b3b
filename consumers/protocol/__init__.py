"""Messages: their encoding, decoding and limits."""
