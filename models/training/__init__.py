"""The trainer and the evaluation.

Only `reading`, `run` and `evaluate` need the media libraries. The loop and all it uses need torch alone, so a packed
corpus trains on a bare GPU machine.
"""
