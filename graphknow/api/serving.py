"""The tokens that `graphknow serve` asks for."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING

from graphknow.api.base import Part

if TYPE_CHECKING:
    from graphknow.model.results.bearer import Token
    from graphknow.model.times import Duration


class Tokens(Part):
    """The operator creates, lists and revokes them. An agent lists and revokes its own."""

    def create(self, agent: str | None = None, ttl: Duration = "30d", *, operator: bool = False) -> Token:
        """A token that acts as this agent, or as the operator. Its `.secret` cannot be had again."""
        from graphknow.features import tokens

        return tokens.create(self._caller, agent, ttl, operator)

    def list(self, agent: str | None = None, *, history: bool = False) -> builtins.list[Token]:
        """The active tokens, oldest first. `history` adds those that have expired or were revoked."""
        from graphknow.features import tokens

        return tokens.listed(self._caller, agent, history)

    def revoke(self, id: str | Token) -> Token:
        """Ends a token, and the streams that were opened with it. `id` may be its secret."""
        from graphknow.features import tokens

        return tokens.revoke(self._caller, id)


class Serving(Part):
    @property
    def tokens(self) -> Tokens:
        return Tokens(self._caller)
