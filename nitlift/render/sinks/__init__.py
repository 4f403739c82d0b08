"""Where a job's frames go."""
