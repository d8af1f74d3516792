"""Votes: their validated form, and the places they come from."""
