"""What users submit and read back: builds, captures and published tables."""
