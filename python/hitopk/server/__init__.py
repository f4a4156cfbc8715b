"""A web service for a compiled model: suggestions, a review screen, and a store of picks."""

from hitopk._utils.checks import import_extra as _import_extra

for _package in ("fastapi", "prometheus_client", "sqlalchemy", "uvicorn"):
    _import_extra(_package, package=_package, extra="serve", purpose="the service")

from hitopk.server._app import create_app  # noqa: E402
from hitopk.server._export import export_picks  # noqa: E402

__all__ = ["create_app", "export_picks"]
