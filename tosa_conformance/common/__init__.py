"""What every part of the pipeline may use. Nothing here knows about graphs."""
