opens='The parent binds, and spawned workers listen'
from_debian python3-hypercorn
files asgi.py
try Hypercorn "python3 -m hypercorn asgi:app --workers 2 --bind 127.0.0.1:$PORT" --port "$PORT"
