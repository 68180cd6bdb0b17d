"""Seeded data with known duplicates. Each function gives (true identity, producer, payload) rows."""

import random

BRANDS = [
    "Sonix", "Brava", "Kestrel", "Nordwave", "Altura", "Zenbo",
    "Corvid", "Lumina", "Hexa", "Tundra", "Orbis", "Maxon",
]  # fmt: skip
KINDS = [
    "wireless headphones", "espresso machine", "cordless drill", "gaming monitor", "robot vacuum",
    "electric kettle", "laser printer", "digital camera", "air purifier", "mechanical keyboard",
]  # fmt: skip
TRAITS = [
    "compact", "pro", "ultra", "slim", "portable", "smart",
    "premium", "classic", "quiet", "rugged", "eco", "deluxe",
]  # fmt: skip
COLOURS = ["black", "white", "silver", "red", "blue", "graphite"]
PITCHES = ["free shipping", "new", "2 year warranty", "official store", "best seller", ""]
# Drawn with falling weights, as the characters of real text are.
HAN = [character for character in map(chr, range(0x4E20, 0x5A00)) if not character.isnumeric()]


def typo(text, rng):
    at = rng.choice([at for at, character in enumerate(text) if character.isalpha()])
    return text[:at] + text[at + 1 :]


def product(rng):
    model = "".join(rng.choices("ABCDEFGHKLMNPRSTVWXZ", k=3)) + f"-{rng.randrange(100, 9999)}"
    parts = [rng.choice(BRANDS), model, *rng.sample(TRAITS, 2), rng.choice(KINDS), rng.choice(COLOURS)]
    return parts, rng.randrange(20, 900) + 0.99


def listing(parts, price, rng):
    """A product as one shop words and prices it."""
    brand, model, *rest = parts
    if rng.random() < 0.4:
        del rest[rng.randrange(2)]
    rng.shuffle(rest)
    rest.insert(rng.choice([0, len(rest)]), rng.choice([model, model.replace("-", "")]))
    title = " ".join([brand, *rest, rng.choice(PITCHES)])
    title = rng.choice([str.lower, str.upper, str.title])(typo(title, rng) if rng.random() < 0.3 else title)
    return {"title": title, "price": round(price * rng.choice([1, rng.uniform(0.9, 1.1)]), 2)}


def shops(count, names=("north", "south"), stocked=0.75, seed=1):
    rng = random.Random(seed)
    products = [product(rng) for _ in range(count)]
    return [
        (key, shop, listing(*item, rng))
        for shop in names
        for key, item in enumerate(products)
        if rng.random() < stocked
    ]


def unrelated(count, producers, seed=2):
    rng = random.Random(seed)
    return [(key, f"shop{key % producers}", listing(*product(rng), rng)) for key in range(count)]


def chinese(count, producers, seed=3):
    """Sentences, a third of them told up to three more times with a word dropped and another put in."""
    rng = random.Random(seed)
    words = ["".join(rng.choices(HAN, k=2)) for _ in range(3000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    rows = []
    for key in range(count):
        sentence = rng.choices(words, weights, k=rng.randrange(10, 18))
        for copy in range(rng.randrange(2, 5) if key % 3 == 0 else 1):
            told = list(sentence)
            if copy:
                del told[rng.randrange(len(told))]
                told.insert(rng.randrange(len(told)), rng.choices(words, weights)[0] + "，")
            rows.append((key, f"agent{(key + copy) % producers}", {"内容": "".join(told) + "。"}))
    return rows


def wordy(rows, seed=4):
    """The same listings, but the first shop has its own keys and adds a long description."""
    rng = random.Random(seed)
    words = ["".join(rng.choices("etaoinshrdlcum", k=rng.randrange(3, 9))) for _ in range(2000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]

    def described(payload):
        return {"name": payload["title"], "about": " ".join(rng.choices(words, weights, k=30))}

    return [(key, shop, described(item) if shop == rows[0][1] else item) for key, shop, item in rows]
