from accounts.models import App, Broker


def broker() -> Broker:
    """Until the staff save their own details, these say that this is a demo."""
    return Broker.objects.first() or Broker()


def app_terms(app_id: int) -> tuple[bool, str]:
    """Whether an app wants postbacks, and its algo id. The terminal and a deleted app have neither."""
    postback_url, algo_id = App.objects.filter(id=app_id).values_list("postback_url", "algo_id").first() or ("", "")
    return bool(postback_url), algo_id
