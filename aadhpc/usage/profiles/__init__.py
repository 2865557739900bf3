"""User profiles after Mezheneva, Lukashin and Chatoyan (2024), and sudden changes in a user's behaviour."""
