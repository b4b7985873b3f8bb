opens='The master listens, then each worker loads the app'
from_debian puma
files config.ru
try 'Puma in cluster mode' "puma --workers 2 --bind tcp://127.0.0.1:$PORT" --port "$PORT"
