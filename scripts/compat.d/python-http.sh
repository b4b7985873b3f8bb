opens='Listens with a backlog of 5'
from_debian python3
method=GET
try "Python's http.server" "python3 -m http.server --bind 127.0.0.1 $PORT" --port "$PORT"
