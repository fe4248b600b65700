"""`roughcount watch`: cameras that run unattended."""
