"""Judgements about a run, drawn from its database."""
