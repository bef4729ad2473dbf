"""The jobs. A module here that defines `JOB` is one: its options, result, needs and verdict."""
