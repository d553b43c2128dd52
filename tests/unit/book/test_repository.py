import pytest

from tools.book import repository


@pytest.mark.parametrize(
    ("remote", "address"),
    [
        ("https://forge.example/a/b.git", "https://forge.example/a/b.git"),
        ("https://ann:secret@forge.example:8443/a/b?token=1", "https://forge.example:8443/a/b"),
        ("git@forge.example:a/b.git", "https://forge.example/a/b.git"),
        ("ssh://git@forge.example:2222/a/b", "https://forge.example/a/b"),
        ("forge-at-work:a/b.git", ""),
        ("/home/ann/io-ladder", ""),
        ("file:///home/ann/io-ladder", ""),
        ("", ""),
    ],
)
def test_a_remote_becomes_an_address_for_any_reader(remote, address):
    assert repository.public_address(remote) == address


def test_the_setting_comes_first_and_the_remote_stays_out_of_the_markdown(tmp_path, monkeypatch):
    monkeypatch.setattr(repository, "SETTINGS", settings := tmp_path / "mkdocs.yml")
    monkeypatch.setattr(repository, "_remote", lambda: "git@fork.example:b")
    settings.write_text('extra:\n  repository: ""\n')
    commands = repository.clone_commands()
    assert "clone https://fork.example/b " in commands and "clone URL " in commands.plain

    settings.write_text("extra:\n  repository: https://forge.example/a # Ours.\n")
    commands = repository.clone_commands()
    assert commands == commands.plain and "clone https://forge.example/a " in commands
