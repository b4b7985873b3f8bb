opens='From an endpoint string, in its reactor'
from_debian python3-twisted
method=GET
try Twisted "python3 -m twisted web --listen tcp:$PORT:interface=127.0.0.1 --path ." --port "$PORT"
