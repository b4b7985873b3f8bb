opens='Binds, then listens from its asyncore loop'
from_debian python3-waitress
files wsgi.py
try Waitress "python3 -m waitress --listen 127.0.0.1:$PORT wsgi:application" --port "$PORT"
