"""What a person needs in order to judge a verdict."""
