"""Runs an environment that is written in verifiers' classic API. It drives its own loop, and the worker is its model."""
