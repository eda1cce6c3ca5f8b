"""Call an action as a page does."""

from inspect import signature

from spanwatch_cloud.actions.people import OPERATOR


def do(store, action, *arguments, by=OPERATOR, **named):
    """In a transaction of its own, unless it takes the store and makes its own."""
    if "store" in signature(action).parameters:
        return action(store, by, *arguments, **named)
    with store.writing() as session:
        return action(session, by, *arguments, **named)
