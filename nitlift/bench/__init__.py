"""Speed and memory, beside a baseline measured in the same run."""
