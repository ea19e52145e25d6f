from django.http import HttpRequest, HttpResponse
from django.urls import path


def logged_in(request: HttpRequest) -> HttpResponse:
    """Where the demo's apps are sent after a login, in place of a trading program's own page."""
    token = request.GET.get("request_token", "")
    return HttpResponse(f"Logged in. Pass this to generate_session:\n\n{token}\n", content_type="text/plain")


urlpatterns = [path("logged-in", logged_in)]
