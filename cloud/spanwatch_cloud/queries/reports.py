"""Signed reports."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.store.database import site
from spanwatch_cloud.store.tables import ReportRow
from spanwatch_shared.errors import SpanwatchError


class Signature(NamedTuple):
    engineer: str
    licence: str
    remarks: str
    by: str
    at: datetime


class SignedReport(NamedTuple):
    number: int
    inspection: str
    engineer: str
    by: str
    at: datetime
    sha256: str


def signed_reports(session: Session, bridge: str) -> list[SignedReport]:
    """List a bridge's, the latest first."""
    rows = session.scalars(select(ReportRow).where(ReportRow.bridge == bridge).order_by(ReportRow.id.desc()))
    return [SignedReport(row.id, row.inspection, row.engineer, row.by, row.at, row.sha256.hex()) for row in rows]


def signed_pdf(session: Session, bridge: str, number: int) -> bytes:
    if not (pdf := session.scalar(select(ReportRow.pdf).where(ReportRow.bridge == bridge, ReportRow.id == number))):
        raise SpanwatchError(f"bridge {bridge} has no signed report {number}")
    return pdf


def logo(session: Session) -> bytes | None:
    return site(session).logo
