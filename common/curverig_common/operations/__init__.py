"""The operations that firmware may offer."""
