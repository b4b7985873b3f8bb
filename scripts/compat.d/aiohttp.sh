opens='asyncio binds each address of localhost'
from_debian python3-aiohttp
files aiohttp_app.py
try aiohttp "python3 -m aiohttp.web -H localhost -P $PORT aiohttp_app:create" --port "$PORT"
