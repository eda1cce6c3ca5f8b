"""One module a page. A page draws: it holds no SQL and no rules."""
