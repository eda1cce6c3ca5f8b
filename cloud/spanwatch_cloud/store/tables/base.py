"""What the tables share."""

from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    Double,
    Integer,
    LargeBinary,
    MetaData,
    TypeDecorator,
)
from sqlalchemy import Text as TextType
from sqlalchemy.orm import DeclarativeBase, Mapped

PLACE_FIELDS = ("span", "element", "face", "material")


class UtcTime(TypeDecorator[datetime]):
    """SQLite drops offsets, so times are stored in UTC without one."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


def now() -> datetime:
    return datetime.now(UTC)


class Row(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: TextType,
        bytes: LargeBinary,
        float: Double,
        int: BigInteger().with_variant(Integer, "sqlite"),  # which has 64 bits too, and numbers rows itself
        datetime: UtcTime,
        list[int]: JSON,
        list[Any]: JSON,
        dict[str, Any]: JSON,
    }


class Located:
    latitude: Mapped[float | None]
    longitude: Mapped[float | None]

    @property
    def position(self) -> tuple[float, float] | None:
        return None if self.latitude is None or self.longitude is None else (self.latitude, self.longitude)


class Placed:
    """Where on a bridge, and in what concrete."""

    span: Mapped[str | None]
    element: Mapped[str | None]
    face: Mapped[str | None]
    material: Mapped[str | None]
