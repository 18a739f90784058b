"""Runs a Python environment for a worker of rollpool. Its other half is src/env/python.

It imports only the standard library, and whichever framework the environment itself is written in.
"""
