"""The table of routes. Routing, the check of arguments and the OpenAPI document all come from it."""

from __future__ import annotations

from functools import partial

from graphknow.model.filters import Filters
from graphknow.server import adapters
from graphknow.server.kinds import Kind
from graphknow.server.operation import Operation

_read = partial(Operation, reads=True)
_write = partial(Operation, reads=False)

_FILTERS = " ".join(Filters.__annotations__)
_JSON_LD = "graph base lenient rdf_direction wait"
_ENVELOPE = (
    "fact_id timestamp confidence ttl tags producer sources source_kind valid_from valid_to scenario "
    "geo_scope supersedes supports refutes refines"
)
_CHANGE_KEY = {"key": Kind((str,), "The key of a change, or the id of a fact.")}

SECTIONS = {
    "Start": [
        _read("whoami", "", through=adapters.whoami),
        _read("prefixes", "", through=adapters.prefixes),
        _read("stats", "graph"),
    ],
    "Write": [
        _write("add", "fact graph draft wait"),
        _write("add_many", "facts graph on_error type draft wait"),
        _write("relate", f"subject predicate object literal graph draft wait {_ENVELOPE}"),
        _write("put", f"document {_JSON_LD}"),
        _write("put_many", f"documents retract {_JSON_LD}"),
        _write(
            "load", f"format public replace processing_mode {_JSON_LD}", through=adapters.load, form="upload"
        ),
        _write("update", "sparql params graph base wait timeout"),
        _write("publish", "id graph wait"),
        _write("retract", "id reason graph wait"),
        _write("reaffirm", "id note graph"),
    ],
    "Read": [
        _read("get", "id graph"),
        _read("find", f"limit {_FILTERS}"),
        _read("query", "sparql params history timeout base format", through=adapters.query, form="query"),
        _read("run", "template params timeout format", through=adapters.run, form="query"),
        _read("why_empty", f"sparql params {_FILTERS}"),
        _read("describe", "iri limit history"),
        _read("frame", "id frame budget depth graph history"),
        _read("export", "graph format history", through=adapters.export, form="download"),
        _read("templates.list", ""),
        _read("templates.get", "name"),
        _write("templates.add", "text name", through=adapters.add_template),
        _write("templates.remove", "name"),
    ],
    "Recall": [
        _read("search", f"text limit semantic {_FILTERS}"),
        _read("recall", f"text budget semantic {_FILTERS}"),
        _read("semantic.status", ""),
        _write("semantic.update", ""),
        _write("semantic.disable", ""),
    ],
    "Check": [
        _read("validate", "graph inference timeout"),
        _read("schemas.list", "type"),
        _write("schemas.add", "type schema"),
        _write("schemas.remove", "name"),
        _read("shapes.list", ""),
        _write("shapes.add", "text name validate_only", through=adapters.add_shapes),
        _write("shapes.remove", "name"),
        _read("contexts.list", ""),
        _write("contexts.add", "url context", through=adapters.add_context),
        _write("contexts.remove", "url"),
    ],
    "Trace": [
        _read("lineage", "id depth follow graph"),
        _read("impact", "id depth follow graph"),
        _read("duplicates", f"near threshold {_FILTERS}"),
        _write("merge_duplicates", f"ids keep near threshold dry_run wait {_FILTERS}"),
        _read("history", "iri limit"),
        _read("log", "since until actor kind graph limit"),
        _read("registry.resolve", "iri history"),
        _read("registry.by_namespace", "namespace limit history"),
        _read("registry.by_type", "type limit history"),
        _read("registry.duplicates", "limit history"),
        _read("registry.namespaces", ""),
        _read("registry.is_valid_namespace", "namespace"),
        _write("registry.register", "iri storage_layer type graph"),
        _write("registry.unregister", "iri storage_layer graph"),
    ],
    "Weigh": [
        _write("feedback", "id kind note evidence graph"),
        _read("explain", "id graph"),
        _read(
            "conflicts.list",
            "type subject fact status possible limit",
            odd_kinds={"fact": Kind((str,), "The id of a fact that is in the conflict.")},
        ),
        _read("conflicts.get", "id"),
        _write("conflicts.resolve", "id winner note"),
        _write("conflicts.reopen", "id note"),
        _read("believe", "type field subject key method valid_at"),
        _write("calibrate", "truth type field graph"),
        _read("policy.get", ""),
        _write("policy.set", "changes", through=adapters.set_policy),
        _read("health", ""),
    ],
    "Share": [
        _read("graphs.list", ""),
        _write("graphs.grant", "graph agent level"),
        _write("graphs.revoke", "graph agent level"),
        _write("graphs.drop", "graph wait"),
        _read("agents.list", ""),
        _write("agents.add", "name role description"),
        _write("shares.create", "iri to ttl fields reference graph"),
        _write("shares.resolve", "iri"),
        _write("shares.revoke", "id"),
        _read("shares.list", "iri agent history"),
        _read("shares.audit", "iri agent since until"),
        _write("intend", "iri purpose ttl graph wait"),
        _read("intents", "iri graph"),
        _write("intents.renew", "iri ttl graph", through=adapters.renew),
        _write("intents.release", "iri graph", through=adapters.release),
    ],
    "Follow": [
        _read(
            "subscribe",
            f"after timeout {_FILTERS}",
            through=adapters.subscribe,
            form="events",
            odd_kinds={
                "timeout": Kind((int, float), "End the stream after so many seconds without a change.")
            },
        ),
        _read("subscriptions.list", ""),
        _read("subscriptions.set_aside", "name"),
        _write("subscriptions.retry", "name key", odd_kinds=_CHANGE_KEY),
        _write("subscriptions.dismiss", "name key", odd_kinds=_CHANGE_KEY),
        _write("subscriptions.remove", "name"),
    ],
    "Keep": [
        _write("check", ""),
        _write("erase", "ids graph", through=adapters.erase),
        _write("tokens.create", "agent ttl operator"),
        _read("tokens.list", "agent history"),
        _write("tokens.revoke", "id"),
    ],
}
OPERATIONS = [operation for section in SECTIONS.values() for operation in section]
