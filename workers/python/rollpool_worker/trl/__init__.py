"""Runs a module that has GRPOTrainer's own names, by TRL's rules and without TRL. Its other half is src/env/python/trl.ts."""
