"""What the REST API carries, and its client."""
