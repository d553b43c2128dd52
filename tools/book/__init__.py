"""./ladder docs: the book, and the directives that keep it true to the code."""
