"""What a job does to each frame."""
