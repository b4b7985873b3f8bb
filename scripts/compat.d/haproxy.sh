opens='Skips listen() on a socket that listens; the master executes itself again'
from_debian haproxy
files haproxy.cfg
try HAProxy 'haproxy -W -f haproxy.cfg'
