"""What a call would touch: its paths, destinations and programs."""
