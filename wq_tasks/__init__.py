"""What is learned, and in which physics."""
