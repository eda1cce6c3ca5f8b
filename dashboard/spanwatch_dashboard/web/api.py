"""The read-only JSON API."""

from typing import Any
from urllib.parse import urlencode

import msgspec
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from spanwatch_cloud.actions.alerts import list_alerts
from spanwatch_cloud.actions.bridges import find_bridge
from spanwatch_cloud.actions.signing_in import is_api_token
from spanwatch_cloud.alerts.channels import describe_alert
from spanwatch_cloud.queries.bridges import bridges_after, describe_bridge
from spanwatch_cloud.reports.export import describe_finding, feature_of
from spanwatch_cloud.store.database import Session, StoreUnavailableError
from spanwatch_cloud.store.findings import finding_by_id, findings_after
from spanwatch_dashboard.site import Site
from spanwatch_shared.errors import SpanwatchError

PREFIX = "/api/"
_MOST, _USUAL = 1000, 200


def answer(site: Site, request: Request) -> Response:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    with site.store.reading() as session:
        if scheme.lower() != "bearer" or not is_api_token(session, secret.strip()):
            return _json({"error": "send a token as `Authorization: Bearer …`"}, 401, {"WWW-Authenticate": "Bearer"})
        if request.method != "GET":
            return _json({"error": "this API only reads"}, 405, {"Allow": "GET"})
        found = _read(site, session, request.scope["path"].removeprefix(PREFIX), request.query_params)
        return _json({"error": "there is no such thing"}, 404) if found is None else _json(found)


def _read(site: Site, session: Session, path: str, query: QueryParams) -> Any:
    typed, after = query.get("limit", str(_USUAL)), query.get("after", "")
    if not (typed.isdecimal() and len(typed) < 5 and 1 <= (limit := int(typed)) <= _MOST and after.isprintable()):
        raise SpanwatchError(f"`limit` must be 1 to {_MOST}, and `after` an id")

    def following(rows: list[Any]) -> str | None:
        more = f"{site.settings.dashboard_url}{PREFIX}{path}?"
        return more + urlencode({**query, "after": rows[-1].id}) if len(rows) == limit else None

    if path == "v1/bridges":
        bridges = bridges_after(session, after, limit)
        return {"bridges": list(map(describe_bridge, bridges)), "next": following(bridges)}
    if path in ("v1/findings", "v1/findings.geojson"):
        try:
            bridge = find_bridge(session, query["bridge"]).id if "bridge" in query else None
        except StoreUnavailableError:
            raise
        except SpanwatchError:
            return None
        findings = findings_after(session, bridge, after, limit)
        if path == "v1/findings":
            return {"findings": [describe_finding(session, each) for each in findings], "next": following(findings)}
        return {
            "type": "FeatureCollection",
            "features": [feature_of(session, f) for f in findings],
            "next": following(findings),
        }
    if path.startswith("v1/findings/") and (finding := finding_by_id(session, path.removeprefix("v1/findings/"))):
        return describe_finding(session, finding)
    if path == "v1/alerts":
        alerts, url = list_alerts(session, limit=limit, after=after), site.settings.dashboard_url
        return {"alerts": [describe_alert(each, url) for each in alerts], "next": following(alerts)}
    return None


def _json(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")
