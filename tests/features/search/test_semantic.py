import shutil
import subprocess
import sys

import numpy as np
import pytest
from cli_runner import invoke
from test_search import found, say, scored

import graphknow
from graphknow import Denied, Invalid, StoreError
from graphknow.features.search import embedding, vectors

pytest.importorskip("sentence_transformers")

FACTS = [
    say("The physician prescribed antibiotics", "doctor"),
    say("飞书接口限频每分钟100次", "limit"),
    say("Our automobile broke down on the highway", "car"),
    say("Invoice INV-4711 is overdue", "4711"),
    say("Invoice INV-4712 is overdue", "4712"),
]


@pytest.fixture
def on(kg):
    kg.add_many(FACTS)
    assert kg.semantic.enable().to_json() == {"model": embedding.DEFAULT_MODEL, "embedded": 5, "waiting": 0}
    return kg


def vector_files(kg):
    return list(kg.path.rglob("vectors-*"))


@pytest.mark.slow
def test_meaning_finds_what_shares_no_word_and_exact_words_still_win(on):
    assert found(on, "doctor gave medicine") == ["doctor"]
    assert found(on, "doctor gave medicine", semantic=False) == []
    assert found(on, "Mein Auto hatte eine Panne")[0] == "car"
    assert found(on, "interface frequency limit per minute")[0] == "limit"
    assert [found(on, f"INV-{number}")[0] for number in (4711, 4712)] == ["4711", "4712"]
    assert found(on, "") == found(on, "doctor", type="other") == []
    assert "physician" in on.recall("doctor \ud800")


@pytest.mark.slow
def test_the_middle_of_a_long_document_and_a_label_are_found(on):
    filler = "Quarterly revenue is reported by region and by product line. " * 20
    on.put({"@id": "iri://f/long", "body": filler + "Kittens and puppies need vaccinations. " * 12 + filler})
    on.update('INSERT DATA { GRAPH <graph:terms> { <iri://f/label> rdfs:label "OceanLiner" } }')
    assert found(on, "young pets")[0] == "long"
    assert found(on, "passenger ship")[0] == "label"


@pytest.mark.slow
def test_writers_never_load_the_model_and_the_next_search_catches_up(on):
    script = (
        "import sys, graphknow; kg = graphknow.open(sys.argv[1]);"
        f"kg.add({say('Kittens need vaccinations', 'cat')}); kg.search('x', semantic=False);"
        "assert kg.semantic.status().waiting == 1; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, on.path], check=True)
    assert found(on, "young cats")[0] == "cat"


def test_a_search_embeds_one_batch_and_finds_the_rest_by_words(on, monkeypatch):
    monkeypatch.setattr(vectors, "BATCH", 3)
    on.add_many([say("zebra", "early"), *[say("x")] * 7])
    assert found(on, "zebra")[0] == "early"
    assert on.semantic.status().waiting == 5
    assert invoke("semantic", "update", store=on.path).out.endswith("13 embedded, 0 waiting.\n")


@pytest.mark.slow
def test_hidden_and_retired_facts_neither_show_nor_move_a_score(on, clock):
    ann, bob = on.as_agent("ann"), on.as_agent("bob")
    before = scored(ann, "doctor prescribed")
    bob.add_many([say("doctor prescribed")] * 3, graph="private")
    bob.add(say("a doctor"), draft=True)
    assert len(bob.search("surgeon")) >= 4
    assert scored(ann, "doctor prescribed") == before
    assert ann.semantic.status().embedded == 5
    then = clock.now
    clock.advance(hours=1)
    on.retract("iri://f/doctor")
    assert "doctor" not in found(ann, "doctor")
    assert scored(ann.at(then), "doctor prescribed") == before


def test_erase_and_disable_delete_the_vectors_and_a_policy_does_not(on):
    on.policy.set(decay=0.01)
    assert on.semantic.status().waiting == 0
    on.erase("iri://f/doctor")
    assert vector_files(on) == []
    assert "doctor" not in found(on, "doctor", history=True)
    assert found(on, "vehicle failure")[0] == "car"
    assert invoke("semantic", "disable", store=on.path).out == "Semantic search is off.\n"
    assert vector_files(on) == found(on, "vehicle failure") == []


def test_an_erase_during_embedding_leaves_no_vector(on, monkeypatch):
    model = embedding.loaded(embedding.DEFAULT_MODEL)

    def erasing(texts):
        on.erase("iri://f/secret")
        return model(texts)

    on.add(say("secret", "secret"))
    monkeypatch.setattr(embedding, "loaded", lambda name: erasing)
    assert on.semantic.update().embedded == 0


@pytest.mark.slow
def test_deleted_damaged_or_foreign_vectors_are_made_again(on, tmp_path):
    copy = on.backup(tmp_path / "copy")
    on.add(say("Kittens need vaccinations"))
    assert on.semantic.update().embedded == 6
    shutil.copytree(on.path / "projection/cache", copy / "projection/cache", dirs_exist_ok=True)
    with graphknow.open(copy) as restored:
        restored.add(say("A violin concerto", "music"))
        assert found(restored, "orchestra")[0] == "music"
    for spoil in (lambda file: file.unlink(), lambda file: file.write_bytes(b"noise" * 999)):
        spoil(*vector_files(on))
        assert found(on, "doctor gave medicine")[0] == "doctor"


@pytest.mark.slow
def test_the_shortlist_finds_the_nearest_of_many_under_a_narrow_filter(kg, monkeypatch):
    points = np.random.default_rng(1).normal(size=(3000, 6)) @ np.random.default_rng(2).normal(size=(6, 128))
    points = points.astype(np.float32)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    monkeypatch.setattr(embedding, "loaded", lambda name: lambda texts: points[[int(t[1:]) for t in texts]])
    kg.add_many(say(f"p{n}", n, semantic_type="rare" if n % 500 == 0 else "memo") for n in range(3000))
    kg.semantic.enable()
    for asked in (7, 2999):
        exact = np.argsort(-points @ points[asked])
        assert found(kg, f"q{asked}", limit=5) == [str(n) for n in exact[:5]]
        assert found(kg, f"q{asked}", type="rare") == [
            str(n) for n in exact if n % 500 == 0 and points[n] @ points[asked] >= 0.3
        ]


def test_a_models_folder_may_start_at_the_home_folder(kg, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(embedding, "download", lambda model: None)
    (tmp_path / "model").mkdir()
    assert kg.semantic.enable("~/model").model == str((tmp_path / "model").resolve())


def test_only_the_operator_turns_it_on_and_a_missing_model_is_named(kg, tmp_path, monkeypatch):
    for call in (kg.as_agent("ann").semantic.enable, kg.as_agent("ann").semantic.disable):
        with pytest.raises(Denied):
            call()
    (tmp_path / "empty").mkdir()
    for model in (tmp_path / "empty", 3):
        with pytest.raises(Invalid, match="model"):
            kg.semantic.enable(model)
    with pytest.raises(Invalid, match="semantic enable"):
        kg.semantic.update()
    assert invoke("semantic", "status", "--json", store=kg.path).json["model"] is None
    with pytest.raises(StoreError, match="not on this machine"):
        embedding.loaded(str(tmp_path / "gone"))
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(StoreError, match=r"graphknow\[semantic\]"):
        kg.semantic.enable("another")
