"""Puts the nodes into hosts, takes them out, and diagnoses."""
