import json

import pytest
from cli_runner import invoke, ok

CHAT = [{"role": "user", "content": "Is it open?"}, {"role": "assistant", "content": "yes"}]


def test_a_file_of_messages_is_a_conversation_in_each_of_its_forms(tmp_path):
    store, file = tmp_path / "kg", tmp_path / "chat.json"
    file.write_text(json.dumps(CHAT))
    assert invoke("add-messages", file, store=store).out == "Added 2 turns.\n"
    file.write_text("\n".join(map(json.dumps, CHAT * 2)))
    assert invoke("add-messages", file, store=store).out == "Added 2 turns, 2 unchanged.\n"
    file.write_text(json.dumps({"system": "Be brief.", "messages": CHAT * 2}))
    assert invoke("add-messages", file, store=store).out == "Added 1 turn, 4 unchanged.\n"
    assert invoke("add-messages", file, "--conversation", "other", "--json", store=store).json["added"] == 5


def test_a_bad_message_is_named_by_its_line_and_makes_no_store(tmp_path):
    (file := tmp_path / "chat.jsonl").write_text(json.dumps(CHAT[0]) + '\n{"role": "user"}\n')
    refusal = invoke("add-messages", file, store=tmp_path / "kg")
    assert (refusal.code, "line 2" in refusal.err, "content is missing" in refusal.err) == (1, True, True)
    assert not (tmp_path / "kg").exists()


@pytest.mark.slow
def test_text_comes_from_files_stdin_or_an_option(tmp_path):
    store, file = tmp_path / "kg", tmp_path / "guide.md"
    assert (
        ok("add-text", "--name", "d", store=store, input="# A\nOne.\n# B\nTwo.").out == "Added 2 passages.\n"
    )
    edited = invoke("add-text", "--name", "d", "--text", "# A\nOne more.", store=store)
    assert edited.out == "Added 0 passages, 1 updated, 1 retracted.\n"
    file.write_text("Three.")
    assert (
        invoke("add-text", file, file, store=store).out
        == f"{file}: Added 1 passage.\n{file}: Added 0 passages, 1 unchanged.\n"
    )
