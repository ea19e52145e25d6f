"""The API for listing notifications, marking them read, and setting preferences."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.authentication import login_in
from accounts.validation import read
from notifications import preferences
from notifications.delivery import as_json
from notifications.models import Category, Notification

MAX_ID = 2**63 - 1


class PageQuery(serializers.Serializer[None]):
    before = serializers.IntegerField(min_value=1, max_value=MAX_ID, default=MAX_ID)
    limit = serializers.IntegerField(min_value=1, max_value=500, default=100)


class ReadForm(serializers.Serializer[None]):
    up_to = serializers.IntegerField(min_value=1, max_value=MAX_ID)


class PreferenceForm(serializers.Serializer[None]):
    category = serializers.ChoiceField(Category.values)
    socket = serializers.BooleanField(allow_null=True, default=None)
    email = serializers.BooleanField(allow_null=True, default=None)


class NotificationsView(APIView):
    def get(self, request: Request) -> Response:
        query = read(PageQuery, request.query_params)
        older = Notification.objects.filter(client_id=login_in(request).client_id, id__lt=query["before"])
        return Response([as_json(each) for each in older.order_by("-id")[: query["limit"]]])


class ReadView(APIView):
    def post(self, request: Request) -> Response:
        unread = Notification.objects.filter(client_id=login_in(request).client_id, is_read=False)
        return Response({"read": unread.filter(id__lte=read(ReadForm, request.data)["up_to"]).update(is_read=True)})


class PreferencesView(APIView):
    def get(self, request: Request) -> Response:
        (chosen,) = preferences.of_clients([login_in(request).client_id]).values()
        return Response({category: channels._asdict() for category, channels in chosen.items()})

    def put(self, request: Request) -> Response:
        form = read(PreferenceForm, request.data)
        changes = {name: form[name] for name in preferences.Channels._fields if form[name] is not None}
        preferences.choose(login_in(request).client_id, Category(form["category"]), changes)
        return self.get(request)
