"""Deriving kernels: a torch definition is traced into a program, which a writer turns into C++."""
