"""What is read from estimates: zones, events, lines, totals, summaries and scores."""
