opens='Takes it from LISTEN_FDS'
from_debian gunicorn
files wsgi.py
try 'Gunicorn, by socket activation' 'gunicorn --workers 2 wsgi' --listen "127.0.0.1:$PORT"
