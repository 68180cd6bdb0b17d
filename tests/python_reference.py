"""Prints the page from the docstrings: python tests/python_reference.py > docs/reference/python.md"""

import inspect

import graphknow
from graphknow.declaration import Part

HEAD = """# Python reference

<!-- Made from the docstrings by tests/python_reference.py. -->

`kg` is a handle from `graphknow.open`. It takes [short names](../guides/concepts.md#names) for IRIs, and
[times and durations](../guides/concepts.md#time) as text or as Python values. Results have `to_json()`.
[Errors](guarantees.md#errors) are all `graphknow.GraphknowError`.
"""
# A feature that is not listed gets its own name as its title.
TITLES = {
    "KnowledgeGraph": "The handle",
    "Facts": "[Facts](../guides/facts.md)",
    "Queries": "[Querying](../guides/querying.md)",
    "Overview": "[Exploring](../guides/querying.md#what-a-store-holds)",
    "Rules": "[Validation](../guides/validation.md)",
    "Documents": "[Documents](../guides/documents.md)",
    "About": "[About an entity](../guides/about.md)",
    "Entities": "[Entities](../guides/time-and-names.md#one-thing-many-names)",
    "Predicates": "[Predicates](../guides/time-and-names.md#succession)",
    "Templates": "[Templates](../guides/querying.md#templates)",
    "Branches": "[Branches](../guides/branches.md)",
    "Inference": "[Inference](../guides/inference.md)",
    "Review": "[Review](../guides/browser.md#correct-what-is-wrong)",
    "Tables": "[Tables](../guides/tables.md)",
    "Messages": "[Conversations and text](../guides/conversations.md)",
    "Prefixes": "[Prefixes](prefixes.md)",
    "Rdf": "[RDF](../guides/rdf.md)",
    "Registry": "[The registry](registry.md)",
    "Provenance": "[Provenance](../guides/provenance.md)",
    "Duplicates": "[Duplicates](../guides/duplicates.md)",
    "Permissions": "[Graphs and agents](../guides/agents.md), and [tokens](http.md)",
    "Shares": "[Shares](../guides/agents.md#shares)",
    "Intents": "[Intents](../guides/agents.md#intents)",
    "Confidence": "[Confidence](../guides/confidence.md)",
    "Conflicts": "[Conflicts](../guides/conflicts.md)",
    "Belief": "[Belief](../guides/belief.md)",
    "Search": "[Search](../guides/search.md)",
    "Vault": "[Obsidian](../guides/obsidian.md)",
    "Subscriptions": "[Subscriptions](../guides/subscriptions.md)",
    "Maintenance": "[Operations](../guides/operations.md) and [erasing](../guides/erasing.md)",
}


def entry(name, function):
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    returns = "" if signature.return_annotation in ("None", "Any") else f" → `{signature.return_annotation}`"
    assert function.__doc__, f"{name} has no docstring"
    heading = f"**`{name}{inspect.Signature(bare)}`**{returns}".replace("builtins.", "").replace(
        "Ellipsis", "..."
    )
    return f"{heading}\n\n{inspect.getdoc(function)}\n"


def entries(owner, kind, prefix):
    for name, member in vars(kind).items():
        if name == "__call__":
            yield entry(prefix.removesuffix("."), owner.__call__)
        elif not name.startswith("_"):
            value = getattr(owner, name)
            if isinstance(value, Part):
                yield from entries(value, type(value), f"{prefix}{name}.")
            elif isinstance(member, property):
                yield f"**`{prefix}{name}`**\n\n{inspect.getdoc(member)}\n"
            else:
                yield entry(prefix + name, value)


def attributes(kind):
    properties = inspect.getmembers(kind, lambda member: isinstance(member, property))
    types = {name: each.fget.__annotations__["return"].replace(" | None", "?") for name, each in properties}
    rows = (f"| `{name}` | `{types[name]}` | {inspect.getdoc(each) or ''} |" for name, each in properties)
    return "\n".join(["| Attribute | Type (`?`: can be None) | Meaning |", "|---|---|---|", *rows, ""])


def page():
    parts = [HEAD, entry("graphknow.open", graphknow.open), entry("graphknow.connect", graphknow.connect)]
    with graphknow.open() as kg:
        for area in (type(kg), *type(kg).__bases__):
            name = area.__name__.removesuffix("Api")
            parts += [f"## {TITLES.get(name, name)}\n", *entries(kg, area, "kg.")]
    about = "A `Document` has `types`, and all of these except the validity, schema and source kind.\n"
    return "\n".join([*parts, "## Fact\n", about, attributes(graphknow.Fact)])


if __name__ == "__main__":
    print(page(), end="")
