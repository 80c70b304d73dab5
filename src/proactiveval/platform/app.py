"""The web application: pages, the REST API and the image registry."""

import importlib
import pkgutil
from collections.abc import Iterator
from types import ModuleType

from apiflask import APIBlueprint, APIFlask
from flask import Blueprint
from flask_compress import Compress
from werkzeug.middleware.proxy_fix import ProxyFix

from proactiveval import __version__
from proactiveval.competition.site import Site
from proactiveval.platform import api, pages, registry
from proactiveval.platform.context import API_PREFIX, logins
from proactiveval.platform.failures import add_error_handlers
from proactiveval.platform.guards import add_guards
from proactiveval.platform.openapi import describe_api
from proactiveval.platform.rate_limits import add_rate_limits
from proactiveval.platform.requests import CheckedRequest, IdConverter
from proactiveval.platform.settings import WebSettings
from proactiveval.platform.templating import add_template_helpers


def create_app(site: Site) -> APIFlask:
    settings = WebSettings()
    app = APIFlask(
        __package__,
        title="ProactivEval",
        version=__version__,
        spec_path=f"{API_PREFIX}/openapi.json",
        docs_path=None,
    )
    app.extensions["site"] = site
    app.secret_key = site.secret
    app.request_class = CheckedRequest
    app.url_map.converters["int"] = IdConverter
    app.json.sort_keys = False  # type: ignore[attr-defined]
    if proxies := settings.trusted_proxies:
        app.wsgi_app = ProxyFix(app.wsgi_app, x_for=proxies, x_proto=1)  # type: ignore[method-assign]

    Compress(app)
    logins.init_app(app, add_context_processor=False)
    add_guards(app, https=(site.settings.public_url or "").startswith("https:"))
    add_rate_limits(app)
    add_error_handlers(app)
    describe_api(app)
    add_template_helpers(app, settings.site_name)

    rest = APIBlueprint("api", __name__, url_prefix=API_PREFIX)
    for blueprint in _blueprints(api):
        rest.register_blueprint(blueprint)
    app.register_blueprint(rest)
    for blueprint in _blueprints(pages):
        app.register_blueprint(blueprint)
    app.register_blueprint(registry.blueprint)
    return app


def _blueprints(package: ModuleType) -> Iterator[Blueprint]:
    for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        module = importlib.import_module(found.name)
        if hasattr(module, "blueprint"):
            yield module.blueprint
