"""What is learned from outcomes, and where it is kept."""
