"""Playing episodes, scoring them, and the actors that do so."""
