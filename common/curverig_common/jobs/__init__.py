"""The jobs, one module each. Results are stored, so a field is only ever added, with a default."""
