from django.contrib.auth.hashers import Argon2PasswordHasher


class SingleCoreArgon2(Argon2PasswordHasher):
    """Django's default runs eight threads over 100 MB, so a few logins at the open would take every core.

    These are one of the settings that OWASP recommends for Argon2id.
    """

    memory_cost = 19 * 1024
    time_cost = 2
    parallelism = 1
