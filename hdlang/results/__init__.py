"""Everything after sampling: summaries, predictions and saved fits."""
