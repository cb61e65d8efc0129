"""Text from a user's files, made safe to print."""


def printable(text: str) -> str:
    """Return the text with its control characters spelt out, so that it cannot steer a terminal."""
    return "".join(map(_spelt_out, text))


def _spelt_out(character: str) -> str:
    if character.isprintable():
        return character
    return character.encode("unicode_escape").decode("ascii")
