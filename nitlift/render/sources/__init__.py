"""Where a job's frames come from."""
