"""What the tests and the tools both need. It works only in a checkout, and the wheel leaves it out."""
