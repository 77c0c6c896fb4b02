# The ground that the rough policies are judged on: random heights of 0 to 5 cm everywhere.
ground: {bumps_cm: 5}
scenarios: {nominal: }
