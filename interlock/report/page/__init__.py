"""What every HTML page of Interlock shares: its frame, its Content-Security-Policy and its look."""
