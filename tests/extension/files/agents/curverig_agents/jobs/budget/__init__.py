"""The job `budget`."""
