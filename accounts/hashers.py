import os
from concurrent.futures import ThreadPoolExecutor

from django.contrib.auth.hashers import Argon2PasswordHasher

# On Linux a priority belongs to one thread. Where cores are shared, a storm of sign-ins then gives way to orders.
_patient = ThreadPoolExecutor(2, "passwords", initializer=os.nice, initargs=(10,))


class SingleCoreArgon2(Argon2PasswordHasher):
    """Django's default runs eight threads over 100 MB, so a few logins at the open would take every core.

    These are one of the settings that OWASP recommends for Argon2id.
    """

    memory_cost = 19 * 1024
    time_cost = 2
    parallelism = 1

    def verify(self, password: str, encoded: str) -> bool:
        return _patient.submit(super().verify, password, encoded).result()
