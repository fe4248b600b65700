"""Video files and streams, through FFmpeg."""
