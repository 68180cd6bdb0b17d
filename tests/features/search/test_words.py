import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphknow
from graphknow.model.text.words import tokens_of


def found(kg, words):
    return [hit.record.payload["text"] for hit in kg.search(words)]


def add(kg, *texts):
    kg.add_many([{"text": text} for text in texts], type="note")


def test_a_sign_after_a_lone_letter_is_part_of_the_word(kg):
    texts = {
        "C++": ["Kim writes C++17.", "他用Ｃ＋＋写程序", "C++/CLI"],
        "c#": ["Lee writes (C#)", "Ravel in C♯"],
        "C": ["Sam writes C", "b+c+1", "see c#usage"],
        "A+": ["blood of group A+."],
        "notepad": ["Notepad++ is open"],
    }
    add(kg, *(text for each in texts.values() for text in each))
    assert {word: sorted(found(kg, word)) for word in texts} == {word: sorted(texts[word]) for word in texts}


FORMS = {
    "arabic": ("كتاب", "قرأت الكتاب أمس"),
    "arabic, from the article": ("والمدرسة", "هذه مدرسة جديدة"),
    "arabic, a preposition": ("قاهرة", "المستودع بالقاهرة"),
    "armenian": ("քաղաք", "Մեծ քաղաքներում"),
    "basque": ("etxe", "Mendiko etxeetan gaude"),
    "catalan": ("finestra", "Obrim les finestres"),
    "czech": ("hrad", "Byli jsme na hradech"),
    "danish": ("hund", "Hundene løber"),
    "dutch": ("woningen", "Het is een mooie woning"),
    "estonian": ("raamat", "Ma loen raamatuid"),
    "finnish": ("talo", "Asun talossa"),
    "french": ("cheval", "Les chevaux sont dehors"),
    "french, an accent": ("livrer", "Elle a été livrée hier"),
    "french, an article": ("entrepôt", "Voici l’entrepôt"),
    "german": ("Haus", "Die Häuser brennen"),
    "german, to the base": ("Lieferanten", "Der Lieferant kommt"),
    "greek": ("άνθρωπος", "Το σπίτι των ανθρώπων"),
    "hebrew": ("מחסן", "הסחורה במחסן"),
    "hindi": ("लड़का", "लड़कों ने खेला"),
    "hungarian": ("ház", "A házakban lakunk"),
    "indonesian": ("baca", "Saya membaca surat"),
    "irish": ("bád", "Tá an bhád anseo"),
    "italian": ("gatto", "I gatti dormono"),
    "lithuanian": ("knyga", "Skaitau knygas"),
    "nepali": ("किताब", "किताबहरू राम्रो छ"),
    "norwegian": ("bil", "Bilene er røde"),
    "polish": ("magazyn", "Nie mamy magazynów"),
    "portuguese": ("trabalhar", "Nós trabalhamos muito"),
    "romanian": ("copil", "Jucăria copilului"),
    "russian": ("склад", "Товары на складах"),
    "russian, a short i": ("красная", "Нет красной краски"),
    "serbian": ("књига", "Пишемо о књигама"),
    "spanish": ("canciones", "Una canción bonita"),
    "spanish, a verb": ("hablar", "Ayer hablamos con ella"),
    "swedish": ("flicka", "Flickorna leker"),
    "tamil": ("புத்தகம்", "புத்தகங்கள் இங்கே"),
    "turkish": ("kitap", "Kitaplarımız masada"),
    "english": ("buy", "She bought the flat"),
    "ye for yo": ("елка", "Ёлка стоит"),
    "ta marbuta": ("مكتبه", "مكتبة"),
    "persian letters": ("كيك", "کیک"),
    "digits": ("2027", "٢٠٢٧"),
    "from an umlaut": ("Müller", "Ask Mueller about it"),
    "to an umlaut": ("Goeteborg", "We met in Göteborg"),
}


@pytest.mark.parametrize("padding", [0, 200], ids=["unlisted", "listed"])
def test_words_are_found_through_their_other_forms(kg, padding):
    add(kg, *(text for _, text in FORMS.values()), *["padding"] * padding)
    assert [name for name, (word, text) in FORMS.items() if found(kg, word)[:1] != [text]] == []


def test_the_word_itself_comes_before_its_other_forms(kg):
    add(kg, "Das Haus ist alt", "Die Häuser sind alt", "Das Auto ist alt")
    assert found(kg, "Haus") == ["Das Haus ist alt", "Die Häuser sind alt"]


def test_english_words_are_not_read_as_foreign_ones(kg):
    add(kg, "The plane is late", "Take care of it", "data", "date", "Maria", "Mario", "Das ist ein Haus")
    assert [found(kg, word) for word in ("plan", "car", "data", "Maria")] == [[], [], ["data"], ["Maria"]]


def test_hidden_words_change_no_score(kg):
    ann = kg.as_agent("ann")
    add(ann, "talossa", "Die Häuser brennen", "Das Haus steht")
    before = [[hit.score for hit in ann.search(word)] for word in ("talo", "Haus")]
    kg.as_agent("bo").add_many([{"text": "talo ja Hauses"}] * 200, "private", type="note")
    assert [[hit.score for hit in ann.search(word)] for word in ("talo", "Haus")] == before
    assert list(map(len, before)) == [1, 2]


@pytest.mark.local_only
def test_erasing_takes_every_spelling_out_of_the_index(tmp_path):
    with graphknow.open(tmp_path) as kg:
        fact = kg.add({"text": "die Zwölfkämpferin"}, type="note")
        add(kg, *["padding"] * 200)
        kg.erase(fact.id)
        assert kg.check().ok
    assert not any(b"mpferin" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


@pytest.mark.slow
@given(st.text(st.sampled_from("aeiInsßäİıéǆCc+#♯· _'’.١аёйςكةלםक़ொ中ｶﾞ\u0301\u200d"), max_size=12))
def test_any_text_is_found_by_itself(text):
    with graphknow.open() as kg:
        add(kg, text)
        assert not tokens_of(text) or found(kg, text) == [text]
