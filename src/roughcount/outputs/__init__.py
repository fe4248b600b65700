"""Results as tables, pictures and reports."""
