"""From a declaration to a result: levels, the refit and the audit."""
