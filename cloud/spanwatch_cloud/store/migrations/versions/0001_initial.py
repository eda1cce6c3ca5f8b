"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "acts",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("what", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_acts"),
    )
    op.create_table(
        "addresses",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_addresses"),
    )
    op.create_table(
        "alerts",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("bridge", sa.Text(), nullable=True),
        sa.Column("device", sa.Text(), nullable=True),
        sa.Column("sighting_id", sa.Text(), nullable=True),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("raised_at", sa.DateTime(), nullable=False),
        sa.Column("acknowledged_by", sa.Text(), nullable=True),
        sa.Column("acknowledged_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_alerts"),
    )
    op.create_index("ix_alerts_acknowledged_at_raised_at", "alerts", ["acknowledged_at", "raised_at"], unique=False)
    op.create_index("ix_alerts_sighting_id", "alerts", ["sighting_id"], unique=False)
    op.create_table(
        "api_tokens",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("sha256", sa.LargeBinary(), nullable=False),
        sa.Column("added_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_api_tokens"),
        sa.UniqueConstraint("sha256", name="uq_api_tokens_sha256"),
    )
    op.create_table(
        "bridges",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("length_m", sa.Double(), nullable=True),
        sa.Column("spans", _INTEGER, nullable=True),
        sa.Column("facts", sa.JSON(), nullable=False),
        sa.Column("numbered", _INTEGER, nullable=False),
        sa.Column("findings", _INTEGER, nullable=False),
        sa.Column("growing", _INTEGER, nullable=False),
        sa.Column("to_review", _INTEGER, nullable=False),
        sa.Column("widest_mm", sa.Double(), nullable=True),
        sa.Column("search", sa.Text(), nullable=False),
        sa.Column("photographed_on", sa.Text(), nullable=True),
        sa.Column("inspected_on", sa.Text(), nullable=True),
        sa.Column("rank", _INTEGER, nullable=False),
        sa.Column("latitude", sa.Double(), nullable=True),
        sa.Column("longitude", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_bridges"),
    )
    op.create_index("ix_bridges_inspected_on", "bridges", ["inspected_on"], unique=False)
    op.create_index("ix_bridges_rank_id", "bridges", ["rank", "id"], unique=False)
    op.create_table(
        "devices",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=False),
        sa.Column("added_at", sa.DateTime(), nullable=False),
        sa.Column("revoked_at", sa.DateTime(), nullable=True),
        sa.Column("last_heard_at", sa.DateTime(), nullable=True),
        sa.Column("version", sa.Text(), nullable=True),
        sa.Column("recipe", sa.Text(), nullable=True),
        sa.Column("backlog", _INTEGER, nullable=True),
        sa.Column("trimmed", _INTEGER, nullable=False),
        sa.Column("bytes_received", _INTEGER, nullable=False),
        sa.Column("photo_bytes", _INTEGER, nullable=False),
        sa.Column("strange_share", sa.Double(), nullable=False),
        sa.Column("expected", sa.Boolean(), nullable=False),
        sa.Column("views", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_devices"),
    )
    op.create_index("ix_devices_strange_share", "devices", ["strange_share"], unique=False)
    op.create_table(
        "failures",
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("tries", _INTEGER, nullable=False),
        sa.Column("until", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_failures"),
    )
    op.create_table(
        "heirs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("heir", sa.Text(), nullable=True),
        sa.Column("number", _INTEGER, nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_heirs"),
    )
    op.create_index("ix_heirs_heir", "heirs", ["heir"], unique=False)
    op.create_table(
        "jobs",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("said", sa.Text(), nullable=False),
        sa.Column("share", sa.Double(), nullable=False),
        sa.Column("last_verdict", _INTEGER, nullable=False),
        sa.Column("asked_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
    )
    op.create_index("ix_jobs_state", "jobs", ["state"], unique=False)
    op.create_table(
        "models",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("recipe", sa.Text(), nullable=False),
        sa.Column("shipped", sa.Boolean(), nullable=False),
        sa.Column("added_at", sa.DateTime(), nullable=False),
        sa.Column("chosen_at", sa.DateTime(), nullable=True),
        sa.Column("chosen_by", sa.Text(), nullable=True),
        sa.Column("trial", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("crack_hash", sa.LargeBinary(), nullable=False),
        sa.Column("screen", sa.LargeBinary(), nullable=False),
        sa.Column("verifier", sa.LargeBinary(), nullable=False),
        sa.Column("card", sa.LargeBinary(), nullable=False),
        sa.Column("base", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_models"),
    )
    op.create_table(
        "site",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("epoch", sa.Text(), nullable=False),
        sa.Column("worker_group", sa.Text(), nullable=False),
        sa.Column("access_version", _INTEGER, nullable=False),
        sa.Column("preferences", sa.JSON(), nullable=False),
        sa.Column("recipe", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_site"),
    )
    op.create_table(
        "users",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=True),
        sa.Column("signed_in_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("name", name="pk_users"),
        sa.UniqueConstraint("key", name="uq_users_key"),
    )
    op.create_table(
        "workers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=False),
        sa.Column("last_heard_at", sa.DateTime(), nullable=False),
        sa.Column("connected", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_workers"),
    )
    op.create_table(
        "attempts",
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("bridge", sa.Text(), nullable=False),
        sa.Column("sha256", sa.LargeBinary(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("crashes", _INTEGER, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("payload", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(["device"], ["devices.name"], name="fk_attempts_device"),
        sa.PrimaryKeyConstraint("device", "bridge", "sha256", "digest", name="pk_attempts"),
    )
    op.create_table(
        "findings",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("bridge", sa.Text(), nullable=False),
        sa.Column("number", _INTEGER, nullable=False),
        sa.Column("shown", sa.Text(), nullable=False),
        sa.Column("sighting_count", _INTEGER, nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("tiles", _INTEGER, nullable=False),
        sa.Column("verified", sa.Boolean(), nullable=False),
        sa.Column("scaled", sa.Boolean(), nullable=False),
        sa.Column("width_mm", sa.Double(), nullable=True),
        sa.Column("width_low_mm", sa.Double(), nullable=True),
        sa.Column("width_high_mm", sa.Double(), nullable=True),
        sa.Column("length_mm", sa.Double(), nullable=True),
        sa.Column("suggested_state", _INTEGER, nullable=True),
        sa.Column("state_low", _INTEGER, nullable=True),
        sa.Column("state_high", _INTEGER, nullable=True),
        sa.Column("rated_state", _INTEGER, nullable=True),
        sa.Column("gauge_mm", sa.Double(), nullable=True),
        sa.Column("state", _INTEGER, nullable=True),
        sa.Column("growing", sa.Text(), nullable=True),
        sa.Column("wider", sa.Boolean(), nullable=False),
        sa.Column("first_seen", sa.Text(), nullable=False),
        sa.Column("last_seen", sa.Text(), nullable=False),
        sa.Column("missed", sa.Text(), nullable=True),
        sa.Column("standing", sa.Text(), nullable=False),
        sa.Column("verdict_by", sa.Text(), nullable=True),
        sa.Column("verdict_at", sa.DateTime(), nullable=True),
        sa.Column("rank", sa.Double(), nullable=False),
        sa.Column("review_order", sa.Double(), nullable=True),
        sa.Column("news_at", sa.DateTime(), nullable=True),
        sa.Column("span", sa.Text(), nullable=True),
        sa.Column("element", sa.Text(), nullable=True),
        sa.Column("face", sa.Text(), nullable=True),
        sa.Column("material", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["bridge"], ["bridges.id"], name="fk_findings_bridge"),
        sa.PrimaryKeyConstraint("id", name="pk_findings"),
    )
    op.create_index("ix_findings_bridge_rank_id", "findings", ["bridge", "rank", "id"], unique=False)
    op.create_index("ix_findings_bridge_review_order_id", "findings", ["bridge", "review_order", "id"], unique=False)
    op.create_index(
        "ix_findings_growing_news_at_rank_id", "findings", ["growing", "news_at", "rank", "id"], unique=False
    )
    op.create_index("ix_findings_review_order_id", "findings", ["review_order", "id"], unique=False)
    op.create_index("ix_findings_standing_rank_id", "findings", ["standing", "rank", "id"], unique=False)
    op.create_table(
        "frames",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("bridge", sa.Text(), nullable=True),
        sa.Column("unassigned", sa.Text(), nullable=True),
        sa.Column("offered_as", sa.Text(), nullable=False),
        sa.Column("sha256", sa.LargeBinary(), nullable=False),
        sa.Column("device", sa.Text(), nullable=True),
        sa.Column("model_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("file_bytes", _INTEGER, nullable=False),
        sa.Column("width", _INTEGER, nullable=False),
        sa.Column("height", _INTEGER, nullable=False),
        sa.Column("unusable", sa.Text(), nullable=True),
        sa.Column("skipped", sa.LargeBinary(), nullable=False),
        sa.Column("masks", sa.JSON(), nullable=False),
        sa.Column("view", sa.Text(), nullable=True),
        sa.Column("fixed", sa.Boolean(), nullable=False),
        sa.Column("moved", sa.Boolean(), nullable=False),
        sa.Column("camera", sa.Text(), nullable=True),
        sa.Column("focal_px", sa.Double(), nullable=True),
        sa.Column("mm_per_px", sa.Double(), nullable=True),
        sa.Column("scale_source", sa.Text(), nullable=True),
        sa.Column("scale_error", sa.Double(), nullable=True),
        sa.Column("captured_at", sa.DateTime(), nullable=True),
        sa.Column("read_at", sa.DateTime(), nullable=False),
        sa.Column("taken_at", sa.DateTime(), nullable=False),
        sa.Column("time_doubtful", sa.Boolean(), nullable=False),
        sa.Column("received_at", sa.DateTime(), nullable=False),
        sa.Column("inspection", sa.Text(), nullable=False),
        sa.Column("unchanged_on", sa.Text(), nullable=True),
        sa.Column("withdrawn", sa.Boolean(), nullable=False),
        sa.Column("complete", sa.Boolean(), nullable=False),
        sa.Column("derived", sa.Boolean(), nullable=False),
        sa.Column("rescored", sa.Boolean(), nullable=False),
        sa.Column("provisional", sa.Boolean(), nullable=False),
        sa.Column("followed", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("wanted", sa.JSON(), nullable=False),
        sa.Column("audits", sa.JSON(), nullable=False),
        sa.Column("gone", sa.JSON(), nullable=False),
        sa.Column("unverified", _INTEGER, nullable=False),
        sa.Column("latitude", sa.Double(), nullable=True),
        sa.Column("longitude", sa.Double(), nullable=True),
        sa.Column("span", sa.Text(), nullable=True),
        sa.Column("element", sa.Text(), nullable=True),
        sa.Column("face", sa.Text(), nullable=True),
        sa.Column("material", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["bridge"], ["bridges.id"], name="fk_frames_bridge"),
        sa.ForeignKeyConstraint(["device"], ["devices.name"], name="fk_frames_device"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_frames_model_id"),
        sa.PrimaryKeyConstraint("id", name="pk_frames"),
        sa.UniqueConstraint("bridge", "sha256", name="uq_frames_bridge_sha256"),
        sa.UniqueConstraint("sha256", "offered_as", name="uq_frames_sha256_offered_as"),
    )
    op.create_index("ix_frames_bridge_inspection", "frames", ["bridge", "inspection"], unique=False)
    op.create_index("ix_frames_device_complete", "frames", ["device", "complete"], unique=False)
    op.create_index("ix_frames_model_id_id", "frames", ["model_id", "id"], unique=False)
    op.create_table(
        "grants",
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("bridge", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["bridge"], ["bridges.id"], name="fk_grants_bridge"),
        sa.ForeignKeyConstraint(["device"], ["devices.name"], name="fk_grants_device"),
        sa.PrimaryKeyConstraint("device", "bridge", name="pk_grants"),
    )
    op.create_table(
        "losses",
        sa.Column("sha256", sa.LargeBinary(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("reported_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["device"], ["devices.name"], name="fk_losses_device"),
        sa.PrimaryKeyConstraint("sha256", "device", name="pk_losses"),
    )
    op.create_index("ix_losses_device", "losses", ["device"], unique=False)
    op.create_table(
        "outbox",
        sa.Column("address_id", sa.Text(), nullable=False),
        sa.Column("alert_id", sa.Text(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("failures", _INTEGER, nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["address_id"], ["addresses.id"], name="fk_outbox_address_id"),
        sa.ForeignKeyConstraint(["alert_id"], ["alerts.id"], name="fk_outbox_alert_id"),
        sa.PrimaryKeyConstraint("address_id", "alert_id", name="pk_outbox"),
    )
    op.create_table(
        "tokens",
        sa.Column("sha256", sa.LargeBinary(), nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user"], ["users.name"], name="fk_tokens_user"),
        sa.PrimaryKeyConstraint("sha256", name="pk_tokens"),
    )
    op.create_table(
        "uploads",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("bridge", sa.Text(), nullable=False),
        sa.Column("caption", sa.JSON(), nullable=False),
        sa.Column("place", sa.JSON(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("began_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["bridge"], ["bridges.id"], name="fk_uploads_bridge"),
        sa.PrimaryKeyConstraint("id", name="pk_uploads"),
    )
    op.create_index("ix_uploads_began_at", "uploads", ["began_at"], unique=False)
    op.create_table(
        "views",
        sa.Column("bridge", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("masks", sa.JSON(), nullable=False),
        sa.Column("mm_per_px", sa.Double(), nullable=True),
        sa.Column("calibrated_px", _INTEGER, nullable=True),
        sa.Column("every_s", sa.Double(), nullable=True),
        sa.Column("full_every_s", sa.Double(), nullable=True),
        sa.Column("aim", _INTEGER, nullable=False),
        sa.Column("aimed_at", sa.DateTime(), nullable=True),
        sa.Column("span", sa.Text(), nullable=True),
        sa.Column("element", sa.Text(), nullable=True),
        sa.Column("face", sa.Text(), nullable=True),
        sa.Column("material", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["bridge"], ["bridges.id"], name="fk_views_bridge"),
        sa.PrimaryKeyConstraint("bridge", "key", name="pk_views"),
    )
    op.create_table(
        "evidence",
        sa.Column("frame_id", _INTEGER, nullable=False),
        sa.Column("tile", _INTEGER, nullable=False),
        sa.Column("audit", sa.Boolean(), nullable=False),
        sa.Column("audited", sa.Text(), nullable=True),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("signature", sa.LargeBinary(), nullable=False),
        sa.Column("jpeg", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["frame_id"], ["frames.id"], name="fk_evidence_frame_id"),
        sa.PrimaryKeyConstraint("frame_id", "tile", name="pk_evidence"),
    )
    op.create_index("ix_evidence_audited_frame_id", "evidence", ["audited", "frame_id"], unique=False)
    op.create_table(
        "frame_data",
        sa.Column("frame_id", _INTEGER, nullable=False),
        sa.Column("signatures", sa.LargeBinary(), nullable=False),
        sa.Column("overview", sa.LargeBinary(), nullable=False),
        sa.Column("screened", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["frame_id"], ["frames.id"], name="fk_frame_data_frame_id"),
        sa.PrimaryKeyConstraint("frame_id", name="pk_frame_data"),
    )
    op.create_table(
        "sightings",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("frame_id", _INTEGER, nullable=False),
        sa.Column("finding_id", sa.Text(), nullable=True),
        sa.Column("first_number", _INTEGER, nullable=True),
        sa.Column("pin", sa.Text(), nullable=True),
        sa.Column("tiles", sa.JSON(), nullable=False),
        sa.Column("x", _INTEGER, nullable=False),
        sa.Column("y", _INTEGER, nullable=False),
        sa.Column("width", _INTEGER, nullable=False),
        sa.Column("height", _INTEGER, nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("verified", sa.Boolean(), nullable=False),
        sa.Column("method", _INTEGER, nullable=False),
        sa.Column("trace", sa.LargeBinary(), nullable=False),
        sa.Column("measures", sa.JSON(), nullable=False),
        sa.Column("missed_in", _INTEGER, nullable=True),
        sa.ForeignKeyConstraint(["finding_id"], ["findings.id"], name="fk_sightings_finding_id"),
        sa.ForeignKeyConstraint(["frame_id"], ["frames.id"], name="fk_sightings_frame_id"),
        sa.ForeignKeyConstraint(["missed_in"], ["frames.id"], name="fk_sightings_missed_in"),
        sa.PrimaryKeyConstraint("id", name="pk_sightings"),
    )
    op.create_index("ix_sightings_finding_id", "sightings", ["finding_id"], unique=False)
    op.create_index("ix_sightings_frame_id", "sightings", ["frame_id"], unique=False)
    op.create_index("ix_sightings_missed_in", "sightings", ["missed_in"], unique=False)
    op.create_table(
        "surfaces",
        sa.Column("frame_id", _INTEGER, nullable=False),
        sa.Column("points", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["frame_id"], ["frames.id"], name="fk_surfaces_frame_id"),
        sa.PrimaryKeyConstraint("frame_id", name="pk_surfaces"),
    )
    op.create_table(
        "upload_files",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("upload_id", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("attempts", _INTEGER, nullable=False),
        sa.Column("fault", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["upload_id"], ["uploads.id"], name="fk_upload_files_upload_id"),
        sa.PrimaryKeyConstraint("id", name="pk_upload_files"),
        sa.UniqueConstraint("upload_id", "path", name="uq_upload_files_upload_id_path"),
    )
    op.create_index("ix_upload_files_state_id", "upload_files", ["state", "id"], unique=False)
    op.create_table(
        "verdicts",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("frame_id", _INTEGER, nullable=False),
        sa.Column("tiles", sa.JSON(), nullable=False),
        sa.Column("sighting_id", sa.Text(), nullable=True),
        sa.Column("on_tile", sa.Boolean(), nullable=False),
        sa.Column("model_id", sa.Text(), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("value", sa.Double(), nullable=True),
        sa.Column("text", sa.Text(), nullable=True),
        sa.Column("as_of", sa.Text(), nullable=True),
        sa.Column("was_growing", sa.Boolean(), nullable=False),
        sa.Column("settles", sa.JSON(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["frame_id"], ["frames.id"], name="fk_verdicts_frame_id"),
        sa.PrimaryKeyConstraint("id", name="pk_verdicts"),
    )
    op.create_index("ix_verdicts_frame_id", "verdicts", ["frame_id"], unique=False)
    op.create_index("ix_verdicts_model_id_id", "verdicts", ["model_id", "id"], unique=False)
    op.create_index("ix_verdicts_sighting_id", "verdicts", ["sighting_id"], unique=False)
    op.create_table(
        "matches",
        sa.Column("one", sa.Text(), nullable=False),
        sa.Column("other", sa.Text(), nullable=False),
        sa.Column("sure", sa.Boolean(), nullable=False),
        sa.Column("common_px", sa.Double(), nullable=False),
        sa.Column("transform", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["one"], ["sightings.id"], name="fk_matches_one"),
        sa.ForeignKeyConstraint(["other"], ["sightings.id"], name="fk_matches_other"),
        sa.PrimaryKeyConstraint("one", "other", name="pk_matches"),
    )
    op.create_index("ix_matches_other", "matches", ["other"], unique=False)
