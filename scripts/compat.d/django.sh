opens='In a child of its reloader'
from_debian python3-django
files django_site.py
try Django "python3 -m django runserver --settings django_site 127.0.0.1:$PORT" --port "$PORT"
