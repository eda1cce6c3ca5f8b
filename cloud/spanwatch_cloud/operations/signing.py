"""Sign a report. The signed file is kept, so that it can be had again byte for byte."""

import hashlib
from io import BytesIO

from spanwatch_cloud.actions.bridges import find_bridge
from spanwatch_cloud.actions.people import Person, record
from spanwatch_cloud.actions.verdicts import clean_note
from spanwatch_cloud.findings.settling import settle_surfaces
from spanwatch_cloud.queries.inspections import inspections_of_day
from spanwatch_cloud.queries.reports import Signature
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.tables import ReportRow, now
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.names import clean_name

_MOST_CHARS = 200


def sign_report(
    store: Store,
    by: Person,
    bridge_id: str,
    inspection: str | None,
    engineer: str,
    licence: str = "",
    remarks: str = "",
    revision: int | None = None,
) -> int:
    """Write an inspection's report with an engineer's name, keep it, and return its number.

    `revision` is the bridge's when the person last looked. If it has changed, nothing is signed.
    """
    from spanwatch_cloud.reports.pdf.document import write_report

    by.require("reviewer")
    if not engineer.strip():
        raise SpanwatchError("give the name of the engineer who signs")
    licence = clean_name(licence, _MOST_CHARS) if licence.strip() else ""
    signature = Signature(clean_name(engineer, _MOST_CHARS), licence, clean_note(remarks) or "", by.name, now())
    with store.reading() as session:
        bridge_id = find_bridge(session, bridge_id).id
    if revision is None:
        settle_surfaces(store, bridge_id)
    with store.browsing() as session:
        bridge = find_bridge(session, bridge_id)
        if revision not in (None, bridge.revision):
            raise SpanwatchError(
                "nothing was signed: the bridge has changed since this page was drawn; read the draft again"
            )
        if not (names := inspections_of_day(session, bridge.id, inspection)):
            raise SpanwatchError(f"bridge {bridge.id} has no inspection to sign")
        write_report(session, bridge, inspection, pdf := BytesIO(), signature)
    with store.writing() as session:
        row = ReportRow(
            bridge=find_bridge(session, bridge_id).id, inspection=names[-1][:10], engineer=signature.engineer
        )
        row.by, row.at, row.pdf, row.sha256 = (
            by.name,
            signature.at,
            pdf.getvalue(),
            hashlib.sha256(pdf.getvalue()).digest(),
        )
        session.add(row)
        record(session, by, f"signed the report of {row.bridge} of {row.inspection} as {row.engineer}")
        session.flush()
        return row.id
