"""Rows as they arrive: each is scored, clustered and then learnt."""
