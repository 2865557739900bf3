"""The forms that saved job records come in. Each is recognised by its content, and read as rows of text."""
