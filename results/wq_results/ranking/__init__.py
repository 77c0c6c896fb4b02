"""From episodes to standings, verdicts and a winner."""
