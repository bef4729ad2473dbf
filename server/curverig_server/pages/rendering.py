"""Pages as HTTP answers."""

from fastapi.responses import HTMLResponse

from curverig_server.pages.templating import SERVED_POLICY, templates

_HEADERS = {"Content-Security-Policy": SERVED_POLICY, "X-Content-Type-Options": "nosniff"}


def render(template: str, status: int = 200, **values: object) -> HTMLResponse:
    return HTMLResponse(templates.get_template(template).render(values), status, _HEADERS)
