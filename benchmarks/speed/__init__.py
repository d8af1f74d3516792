"""pgmws timed beside its peers; ``make speed`` runs it."""
