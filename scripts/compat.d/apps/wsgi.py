import os
import time

BODY = b"__RELEASE__"

time.sleep(int(os.environ.get("SECONDS_TO_LOAD", 0)))


def application(environ, start_response):
    start_response("200 OK", [("Content-Type", "text/plain"), ("Content-Length", str(len(BODY)))])
    return [BODY]
