"""Export keeps the spelling of language tags, and the digits of JSON literals."""

import pytest
from rdf_files import EX, load

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"


def text_of(kg, extension="nt"):
    path = kg.path.parent / f"out.{extension}"
    kg.export(path)
    return path.read_text(encoding="utf-8")


@pytest.mark.parametrize("tag", ["en-GB", "zh-Hant-TW", "en-gb", "EN"])
@pytest.mark.parametrize(
    ("extension", "text"),
    [
        ("ttl", "ex:a ex:p 'x'@TAG ."),
        ("nq", '<a:a> <a:p> "x"@TAG <graph:g> .'),
        ("rdf", f'<r:RDF xmlns:r="{RDF}"><r:Description xml:lang="TAG" r:value="x"/></r:RDF>'),
        ("jsonld", '{"@id": "a:a", "a:p": {"@value": "x", "@language": "TAG"}}'),
    ],
    ids=["ttl", "nq", "rdf", "jsonld"],
)
def test_a_loaded_tag(kg, tag, extension, text):
    load(kg, text.replace("TAG", tag), extension=extension)
    assert f'"x"@{tag} .' in text_of(kg)
    assert kg.query(f'ASK {{ ?s ?p "x"@{tag.swapcase()} }}')


def test_a_spelling_outlives_an_update_and_reaches_every_syntax(kg):
    load(kg, 'ex:a ex:p "x"@en-GB, "y" .')
    assert load(kg, 'ex:a ex:p "x"@en-gb .').added == 0
    kg.update(f'DELETE DATA {{ <{EX}a> <{EX}p> "y" }} ; INSERT DATA {{ <{EX}a> <{EX}p> "z"@pt-BR }}')
    for extension in ("ttl", "rdf", "jsonld", "nq"):
        assert all(tag in text_of(kg, extension) for tag in ("en-GB", "pt-BR"))


def test_many_tags_and_text_that_looks_like_one(kg):
    load(kg, "".join(f'ex:a ex:p "{n}"@en-GB, "@en-gb {n}" .' for n in range(2000)))
    text = text_of(kg, "trig")
    assert (text.count('"@en-GB'), text.count('"@en-gb')) == (2000, 2000)


def test_a_document(kg):
    context = {
        "raw": {"@id": "a:raw", "@type": "@json"},
        "name": {"@id": "a:name", "@container": "@language"},
    }
    raw = {"n": [12345678901234567891, 1.0], "a": None}
    kg.put({"@context": context, "@id": "a:a", "raw": raw, "name": {"de-CH": "x"}})
    assert r'"{\"a\":null,\"n\":[12345678901234567891,1]}"' in text_of(kg)
    assert '"x"@de-CH .' in text_of(kg)


def test_a_spelling_outlives_a_merge(kg):
    kg.branch("try").load(text='<a:a> <a:p> "x"@en-GB .')
    kg.branches.merge("try")
    assert '"x"@en-GB .' in text_of(kg)
