"""The forms of XML that RDF/XML may take."""

import pytest

from graphknow import Invalid, LimitExceeded

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
EX = "http://example.org/"


def xml(body, prolog="", root="", about=f"{EX}a"):
    return (
        f'{prolog}<rdf:RDF xmlns:rdf="{RDF}" xmlns:e="{EX}" {root}>'
        f'<rdf:Description rdf:about="{about}">{body}</rdf:Description></rdf:RDF>'
    )


@pytest.fixture
def read(kg, tmp_path):
    def read(content, **options):
        file = tmp_path / "data.rdf"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        kg.load(file, **options)
        ((subject, _, value),) = kg.to_rdflib()
        return str(subject), str(value), value.language

    return read


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("US-ASCII", "a"), ("ISO-8859-1", "é"), ("windows-1252", "€"), ("UTF-16", "é"), ("Shift_JIS", "日本")],
)
def test_the_declared_encoding_counts(read, encoding, text):
    content = xml(f"<e:p>{text}</e:p>", f"<?xml version='1.0' encoding='{encoding}'?>")
    assert read(content.encode(encoding))[1] == text


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("if <![CDATA[a < b]]> then", "if a < b then"),
        ("one <!-- &x; -->two<?note it?>", "one two"),
        ("a\r\nb&#13;&amp;lt;", "a\nb\r&lt;"),
        (" ", " "),
        ("&q;&later;", '"<b>'),
    ],
)
def test_text_in_pieces(read, written, text):
    prolog = """<!DOCTYPE r PUBLIC "p" "outer.dtd" [<!ENTITY q '"'> <!ENTITY later '&b;'>
        <!ENTITY % inner "<!ENTITY b '&lt;b>'>"> %inner;]>"""
    assert read(xml(f"<e:p>{written}</e:p>", prolog * ("&q" in written)))[1] == text


@pytest.mark.parametrize(("given", "subject"), [("", "dir/doc#a"), ("../x/y#z", "x/y#a"), (EX + "b", "b#a")])
def test_a_base_may_be_relative(read, given, subject):
    assert (
        read(xml("<e:p>x</e:p>", root=f'xml:base="{given}"', about="#a"), base=EX + "dir/doc")[0]
        == EX + subject
    )


def test_a_relative_base_that_nothing_needs_is_no_fault(read):
    assert read(xml("<e:p>x</e:p>", root='xml:base=""'))[0] == EX + "a"


def test_an_empty_language_ends_the_one_around_it(read):
    assert read(xml('<e:p xml:lang="">x</e:p>', root='xml:lang="en"'))[1:] == ("x", None)


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("<b>bold</b> &amp; <br/><!--c-->", "<b>bold</b> &amp; <br></br><!--c-->"),
        ("<e:b z='\"' a='1'><e:i/></e:b>", f'<e:b xmlns:e="{EX}" a="1" z="&quot;"><e:i></e:i></e:b>'),
        ('<p xmlns="a:a" xml:lang=""><q xmlns=""/></p>', '<p xmlns="a:a" xml:lang=""><q xmlns=""></q></p>'),
        ("", ""),
    ],
)
def test_an_xml_literal_is_in_exclusive_canonical_form(kg, read, written, text):
    assert read(xml(f'<e:p rdf:parseType="Literal">{written}</e:p>', root='xml:lang="en"'))[1:] == (
        text,
        None,
    )
    assert kg.query("ASK { ?s ?p ?o FILTER(DATATYPE(?o) = rdf:XMLLiteral) }")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (xml("<e:p>&x;</e:p>", '<!DOCTYPE r [<!ENTITY x SYSTEM "other.xml">]>'), "nothing is fetched"),
        (xml("<e:p>x</e:p>", '<!DOCTYPE r SYSTEM "outer.dtd">', about="a:&x;"), "nothing is fetched"),
        (xml("<e:p>é</e:p>").encode("latin-1"), "cannot be read as UTF-8"),
        (xml("", '<?xml version="1.0" encoding="zlib"?>'), "cannot be read as zlib"),
        (xml("<e:p>x</e:p>", root='xml:base="dir/"', about="a"), "--base"),
    ],
    ids=range(5),
)
def test_what_cannot_be_read_is_refused(read, content, cause):
    with pytest.raises(Invalid, match=cause):
        read(content)


def test_entities_in_an_attribute_are_bounded_too(read):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    with pytest.raises(LimitExceeded, match="entities"):
        read(xml("", f'<!DOCTYPE r [<!ENTITY e0 "{"a" * 99}">{entities}]>', about="&e9;"))
