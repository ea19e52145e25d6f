from celery import shared_task

from console.backoffice import jobs


@shared_task
def run_job(job_id: int) -> None:
    jobs.run(job_id)


@shared_task
def resume_jobs() -> None:
    jobs.resume()
