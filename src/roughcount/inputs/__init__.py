"""Reading what users bring: photos, video, label tables, zones and benchmark folders."""
