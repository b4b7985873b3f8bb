opens='Its reloader listens, and a child inherits the socket'
from_debian python3-flask
files flask_app.py
try Flask "flask --app flask_app run --reload --port $PORT" --port "$PORT"
