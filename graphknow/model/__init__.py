"""Values, names and pure conversions. Nothing here touches a store."""
