"""Time series: from rows to timelines, what each point should have been, and the stretches that were not."""
