"""What changed, and which bridge is worst."""

import streamlit as st

from spanwatch_cloud.actions.alerts import acknowledge, list_alerts
from spanwatch_cloud.actions.signing_in import came_by_link
from spanwatch_cloud.findings import ranking, wording
from spanwatch_cloud.queries import today
from spanwatch_cloud.queries.bridges import matching, ranked_bridges
from spanwatch_cloud.store.tables import AlertRow, BridgeRow, FindingRow
from spanwatch_dashboard.parts import charts, html, inputs
from spanwatch_dashboard.parts.context import PageContext, on_click
from spanwatch_dashboard.parts.findings import bridge_badge, finding_link, state_badges
from spanwatch_dashboard.web import downloads
from spanwatch_shared.console import count

_BRIDGES, _ON_MAP, _ALERTS, _LONG_LIST = 10, 300, 3, 25


def draw(context: PageContext) -> None:
    with context.reading() as session:
        facts, by_link = today.read_today(session), came_by_link(session, context.secret)
    html.title("Today")
    if by_link:
        html.notice(
            html.join(
                ["You came by a link that works once.", html.link("Choose a password", "account"), "for next time."]
            ),
            "warn",
        )
    if inputs.no_bridges(context):
        return
    _draw_counts(context, facts)
    match context.query.get("show"):
        case "news":
            _draw_all_news(context)
        case "alerts":
            _draw_alerts(context, _LONG_LIST)
        case "overdue":
            _draw_bridges(context)
        case _:
            left, right = st.columns(2, gap="large")
            with left:
                _draw_news(context, facts.news)
            with right:
                _draw_alerts(context, _ALERTS)
                _draw_silence(facts)
            _draw_bridges(context)


def _draw_counts(context: PageContext, facts: today.Today) -> None:
    def tile(number: int, label: str, page: str, **query: str) -> html.Html:
        figure = html.tag("b", f"{number:,}" + "+" * (number >= today.MOST_COUNTED))
        content = html.join([figure, html.faint(label)])
        return html.link(content, page, **query) if page or query else html.tag("div", content)

    tiles = (
        tile(facts.growing, "growing", "", show="news"),
        tile(facts.new, f"new in {today.NEWS_DAYS} days", "", show="news"),
        tile(facts.open_alerts, "open alerts", "", show="alerts"),
        tile(facts.to_review, "to review", "review" if context.person.may("reviewer") else ""),
        tile(len(facts.silent), "silent devices", "devices"),
        tile(facts.overdue, "bridges not inspected lately", "", show="overdue"),
    )
    html.show(html.tag("div", *tiles, class_="sw-counts"))
    if facts.unassigned:
        html.notice(html.link(f"{count(facts.unassigned, 'photo')} waiting for a bridge", "upload"), "warn")


def _draw_news(context: PageContext, news: list[tuple[FindingRow, BridgeRow]]) -> None:
    html.heading("Growing and new cracks")
    if not news:
        html.note(f"None is growing, and none was found in the last {today.NEWS_DAYS} days.")
    rows = (
        (
            html.lines(finding_link(finding), html.faint(html.join([bridge.name, wording.place_of(finding)], ", "))),
            html.lines(state_badges(finding), html.faint(wording.width_of(finding, context.chosen) * finding.scaled)),
        )
        for finding, bridge in news
    )
    html.table((), rows)


def _draw_all_news(context: PageContext) -> None:
    with context.reading() as session:
        news = today.news(session, _LONG_LIST + 1, _LONG_LIST * inputs.page_of("news"))
    _draw_news(context, news[:_LONG_LIST])
    inputs.pager("news", len(news), _LONG_LIST)


def _draw_alerts(context: PageContext, most: int) -> None:
    with context.reading() as session:
        alerts = list_alerts(session, limit=most + 1)
    html.heading("Open alerts")
    if not alerts:
        html.note("None.")
    for alert in alerts[:most]:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            html.show(html.lines(_alert_link(alert), html.faint(wording.local(alert.raised_at, context.chosen))))
            if context.person.may("reviewer"):
                st.button("Acknowledge", f"ack-{alert.id}", on_click=on_click(context.attempt, acknowledge, [alert.id]))
    if most == _ALERTS and alerts[most:]:
        html.show(html.link("All open alerts", "", show="alerts"))
    elif most > _ALERTS and alerts[1:] and context.person.may("reviewer"):
        shown = [alert.id for alert in alerts[:most]]
        st.button(
            f"Acknowledge these {len(shown)}",
            f"ack-all-{shown[0]}",
            on_click=on_click(context.attempt, acknowledge, shown),
        )


def _alert_link(alert: AlertRow) -> html.Html:
    return (
        html.link(alert.text, "finding", id=alert.finding_id) if alert.finding_id else html.link(alert.text, "devices")
    )


def _draw_silence(facts: today.Today) -> None:
    if facts.silent:
        html.heading("Silent devices")
        html.table(
            (),
            (
                (html.link(d.name, "devices"), f"last heard {html.ago(d.last_heard_at)}")
                for d in facts.silent[:4]
                if d.last_heard_at
            ),
        )


def _draw_bridges(context: PageContext) -> None:
    html.heading("Bridges, worst first", ranking.RULE)
    search, group, lately = st.columns([3, 3, 2], vertical_alignment="bottom")
    words = search.text_input("Search", placeholder="Name or id", max_chars=200)
    groups = group.multiselect("Group", ranking.GROUPS, placeholder="All")
    overdue = lately.checkbox("Not inspected lately", context.query.get("show") == "overdue")
    key = f"bridges-{hash((words, *groups, overdue))}"
    with context.reading() as session:
        conditions = matching(words, groups) + [today.is_overdue(session)] * overdue
        mapped = ranked_bridges(session, *conditions, limit=_ON_MAP)
        listed = ranked_bridges(session, *conditions, offset=_BRIDGES * inputs.page_of(key), limit=_BRIDGES + 1)
    if not listed:
        html.notice("No bridge matches. Try fewer words, or clear the filters.")
        return
    table, chart = st.columns([3, 2], gap="large")
    with table:
        rows = (
            (
                html.lines(
                    html.link(each.name, "bridge", id=each.id), html.faint(each.id) if each.id != each.name else None
                ),
                bridge_badge(each),
                html.tag("time", each.inspected_on) if each.inspected_on else html.faint("never"),
                f"{each.to_review:,}" if each.to_review else "",
            )
            for each in listed[:_BRIDGES]
        )
        html.table(("Bridge", "Why here", "Last inspected", "To review"), rows)
        inputs.pager(key, len(listed), _BRIDGES)
        html.show(
            html.faint("All findings:"),
            *(html.button_link(kind, downloads.address(kind.lower())) for kind in ("CSV", "GeoJSON", "JSON")),
        )
    with chart:
        charts.bridge_map(mapped)
        if len(mapped) == _ON_MAP:
            html.note(f"The map has the worst {_ON_MAP} that match.")
