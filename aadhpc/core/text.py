"""Showing text that users wrote."""


def printable(text: str) -> str:
    """Escape newlines and control codes, which a job's name could use to forge lines or steer a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
