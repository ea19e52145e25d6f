"""Background jobs: work that takes too long for a web request, run by a Celery worker."""
