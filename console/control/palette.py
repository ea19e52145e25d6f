"""The Ctrl-K command palette: finds pages and operations by name, and offers a client search."""

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from unfold.dataclasses import SearchResult

from console.blocks import url
from console.control.operations import OPERATIONS
from console.control.roles import ALL_STAFF
from console.site import StaffRequest, site


@site.page("search/", "search", roles=ALL_STAFF)
def search(request: StaffRequest) -> HttpResponse:
    text, member = request.GET.get("s", "").strip(), request.member
    offers = [SearchResult(menu.title, menu.section, url(name), menu.icon) for name, menu in site.menu_of(member)]
    offers += [
        SearchResult(kind.title, "operation", url(f"do-{name}"), "bolt")
        for name, kind in OPERATIONS.items()
        if member.may(kind.roles)
    ]
    found = [offer for offer in offers if text.lower() in offer.title.lower()]
    found.append(SearchResult(text, "find a client", url("clients", q=text), "person_search"))
    context = {"results": found, "page_obj": Paginator(found, len(found)), "page_counter": 0, "execution_time": 0}
    return render(request, "unfold/helpers/command_results.html", context)
