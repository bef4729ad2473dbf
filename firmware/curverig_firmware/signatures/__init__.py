"""Key generation, ECDSA and Ed25519, over any field."""
