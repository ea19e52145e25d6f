"""A password hasher that leaves CPU for orders."""

import os
from concurrent.futures import ThreadPoolExecutor

from django.contrib.auth.hashers import Argon2PasswordHasher

# On Linux a priority belongs to one thread. Where cores are shared, a storm of sign-ins then gives way to orders.
_low_priority_pool = ThreadPoolExecutor(2, "passwords", initializer=os.nice, initargs=(10,))


class SingleCoreArgon2(Argon2PasswordHasher):
    """Argon2 on one core. Django's default runs eight threads over 100 MB, so a few logins would take every core.

    These are one of the settings that OWASP recommends for Argon2id.
    """

    memory_cost = 19 * 1024
    time_cost = 2
    parallelism = 1

    def encode(self, password: str, salt: str) -> str:
        # A sign-in with an unknown user ID hashes too, so that its time gives nothing away.
        return _low_priority_pool.submit(super().encode, password, salt).result()

    def verify(self, password: str, encoded: str) -> bool:
        return _low_priority_pool.submit(super().verify, password, encoded).result()
