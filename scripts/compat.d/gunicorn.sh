opens='The master listens 12 s before a worker accepts'
from_debian gunicorn
files wsgi.py
export SECONDS_TO_LOAD=12
try 'Gunicorn, with workers that load for 12 s' "gunicorn --workers 2 --bind 127.0.0.1:$PORT wsgi" --port "$PORT"
