opens='Listens, and accepts for a pool of threads'
from_debian puma
files config.ru
try Puma "puma --bind tcp://127.0.0.1:$PORT" --port "$PORT"
