"""The factor-graph label model: its weights, and their fit by the exact likelihood or by sampling."""
