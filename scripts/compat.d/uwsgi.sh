opens='The master listens, loads the app, then forks'
from_debian uwsgi-core uwsgi-plugin-python3
files wsgi.py
try uWSGI "uwsgi --plugin python3 --http-socket 127.0.0.1:$PORT --wsgi-file wsgi.py --master --processes 2" \
  --port "$PORT"
