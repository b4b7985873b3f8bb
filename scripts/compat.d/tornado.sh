opens='Listens on each address of localhost, then forks'
from_debian python3-tornado
files tornado_app.py
try Tornado 'python3 tornado_app.py' --port "$PORT"
