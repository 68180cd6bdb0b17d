"""The types of results that stand beside their logic, and the constants that they hold.

Importing this loads every feature, so a program that must start quickly imports it under TYPE_CHECKING.
"""

from graphknow.cluster.membership import Status as ClusterStatus
from graphknow.features.belief.believe import Belief, Beliefs
from graphknow.features.belief.calibrate import Calibration
from graphknow.features.confidence.explain import Explanation, Step
from graphknow.features.confidence.feedback import Feedback
from graphknow.features.conflicts.conflicts import Contradiction
from graphknow.features.constraints.report import Report
from graphknow.features.constraints.schemas import Schema
from graphknow.features.constraints.shapes import ShapeFile
from graphknow.features.documents.contexts import Context
from graphknow.features.documents.put import Put, PutDocument
from graphknow.features.duplicates.merge import Merged
from graphknow.features.entities.merge import Entity, Proposal
from graphknow.features.facts.add import Added
from graphknow.features.inference.rules import Rule
from graphknow.features.intents.intents import Intent
from graphknow.features.maintenance.erase import Erased
from graphknow.features.maintenance.forget import Forgotten
from graphknow.features.maintenance.prune import Pruned
from graphknow.features.overview.describe import Description, Links
from graphknow.features.overview.health import NAMES as HEALTH_CHECKS
from graphknow.features.overview.health import Check, Health
from graphknow.features.overview.stats import Stats, TypeStats
from graphknow.features.predicates.predicates import Predicate
from graphknow.features.search.semantic import SemanticStatus
from graphknow.features.subscriptions.subscription import Subscription
from graphknow.model.results.candidate import Candidate
from graphknow.sparql.request import Written

__all__ = [
    "HEALTH_CHECKS",
    "Added",
    "Belief",
    "Beliefs",
    "Calibration",
    "Candidate",
    "Check",
    "ClusterStatus",
    "Context",
    "Contradiction",
    "Description",
    "Entity",
    "Erased",
    "Explanation",
    "Feedback",
    "Forgotten",
    "Health",
    "Intent",
    "Links",
    "Merged",
    "Predicate",
    "Proposal",
    "Pruned",
    "Put",
    "PutDocument",
    "Report",
    "Rule",
    "Schema",
    "SemanticStatus",
    "ShapeFile",
    "Stats",
    "Step",
    "Subscription",
    "TypeStats",
    "Written",
]
