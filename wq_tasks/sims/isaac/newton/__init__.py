"""What we add to Newton: contacts with tiled ground, motors and buffer sizes."""
