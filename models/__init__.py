"""Networks, closed-form models and the checkpoint format."""
