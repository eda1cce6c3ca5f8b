"""The tables. A change here needs the same change in the migration, which a test checks."""

from spanwatch_cloud.store.tables.alerts import AlertRow, AddressRow, OutboxRow
from spanwatch_cloud.store.tables.base import Row, now
from spanwatch_cloud.store.tables.findings import SurfaceRow, SightingRow, HeirRow, MatchRow, FindingRow, VerdictRow
from spanwatch_cloud.store.tables.frames import FrameDataRow, FrameRow, EvidenceRow
from spanwatch_cloud.store.tables.people import UserRow, TokenRow, FailureRow, ApiTokenRow, ActRow
from spanwatch_cloud.store.tables.site import (
    SiteRow,
    BridgeRow,
    ViewRow,
    GrantRow,
    DeviceRow,
    LossRow,
    WorkerRow,
    ModelRow,
    AttemptRow,
)
from spanwatch_cloud.store.tables.uploads import UploadRow, UploadFileRow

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
    "LossRow",
    "MatchRow",
    "ModelRow",
    "OutboxRow",
    "Row",
    "SightingRow",
    "SiteRow",
    "SurfaceRow",
    "TokenRow",
    "UploadFileRow",
    "UploadRow",
    "UserRow",
    "VerdictRow",
    "ViewRow",
    "WorkerRow",
    "now",
]
