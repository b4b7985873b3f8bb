opens='In asyncio, after the app has started'
from_debian uvicorn
files asgi.py
try Uvicorn "uvicorn asgi:app --port $PORT" --port "$PORT"
