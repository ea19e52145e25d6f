"""Celery tasks that run and requeue background jobs."""

from celery import shared_task

from console.jobs import runner


# A task's name is stored in queues, so it does not follow its module.
@shared_task(name="console.backoffice.tasks.run_job")
def run_job(job_id: int) -> None:
    runner.run(job_id)


@shared_task(name="console.backoffice.tasks.resume_jobs")
def resume_jobs() -> None:
    runner.resume()
