"""What a run is asked to do. These are plain values, and start nothing."""
