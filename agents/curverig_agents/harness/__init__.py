"""The host's end of the harness: frames, commands and cycle counts."""
