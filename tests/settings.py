"""The real settings, cut off from the data, database and broker of whoever runs the tests."""

import atexit
import os
import shutil
import tempfile

for _name in list(os.environ):
    if _name.startswith("WHATIF_") or _name in ("DATABASE_URL", "REDIS_URL", "CELERY_BROKER_URL"):
        del os.environ[_name]
os.environ["WHATIF_DATA_DIR"] = tempfile.mkdtemp(prefix="whatif-test-")
atexit.register(shutil.rmtree, os.environ["WHATIF_DATA_DIR"], ignore_errors=True)
os.environ["WHATIF_MAX_REQUESTS_PER_MINUTE"] = "1000000"  # Tests poll.

from webapp.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # Otherwise each test client lists every static file.
# On disk, as in production: threads that share an in-memory database lock each other out.
DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3")}  # noqa: F405
DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"  # noqa: F405
