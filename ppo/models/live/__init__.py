"""The model for live signals, which looks no further ahead than its latency."""
