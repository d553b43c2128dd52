"""The parser of every command line."""

import argparse
from typing import NoReturn

from tools.setup.errors import UsageError


class Parser(argparse.ArgumentParser):
    def parse(self, words: list[str]) -> argparse.Namespace:
        """If `server_flags` has a default, it takes the first unknown flag and all after it."""
        if self.get_default("server_flags") is not None:
            for index, word in enumerate(words):
                if word.startswith("-") and word.split("=")[0] not in self._option_string_actions:
                    self.set_defaults(server_flags=words[index:])
                    return self.parse_args(words[:index])
        return self.parse_args(words)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")
