opens='The master sets socket options, listens, then forks'
from_debian unicorn
files config.ru
try Unicorn "unicorn --listen 127.0.0.1:$PORT" --port "$PORT"
