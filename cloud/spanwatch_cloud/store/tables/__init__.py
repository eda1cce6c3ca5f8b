"""The tables. A change here needs the same change in the migration, which a test checks."""

from spanwatch_cloud.store.tables.alerts import AddressRow, AlertRow, OutboxRow
from spanwatch_cloud.store.tables.base import Row, now
from spanwatch_cloud.store.tables.findings import FindingRow, HeirRow, MatchRow, SightingRow, SurfaceRow, VerdictRow
from spanwatch_cloud.store.tables.frames import EvidenceRow, FrameDataRow, FrameRow
from spanwatch_cloud.store.tables.imports import ImportRow, UnreadableFileRow
from spanwatch_cloud.store.tables.models import JobRow, ModelRow
from spanwatch_cloud.store.tables.people import ActRow, ApiTokenRow, FailureRow, TokenRow, UserRow
from spanwatch_cloud.store.tables.site import (
    AttemptRow,
    BridgeRow,
    DeviceRow,
    GrantRow,
    LossRow,
    SiteRow,
    ViewRow,
    WorkerRow,
)
from spanwatch_cloud.store.tables.uploads import UploadFileRow, UploadRow

__all__ = [
    "ActRow",
    "AddressRow",
    "AlertRow",
    "ApiTokenRow",
    "AttemptRow",
    "BridgeRow",
    "DeviceRow",
    "EvidenceRow",
    "FailureRow",
    "FindingRow",
    "FrameDataRow",
    "FrameRow",
    "GrantRow",
    "HeirRow",
    "ImportRow",
    "JobRow",
    "LossRow",
    "MatchRow",
    "ModelRow",
    "OutboxRow",
    "Row",
    "SightingRow",
    "SiteRow",
    "SurfaceRow",
    "TokenRow",
    "UnreadableFileRow",
    "UploadFileRow",
    "UploadRow",
    "UserRow",
    "VerdictRow",
    "ViewRow",
    "WorkerRow",
    "now",
]
