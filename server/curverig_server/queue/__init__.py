"""The queue: benches, leases, the files of running jobs, and schedules."""
