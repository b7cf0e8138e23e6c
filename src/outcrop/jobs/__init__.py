"""The jobs: each takes the user's data through reading, a method and a cut."""
