opens='Listens, and forks for each connection'
from_debian busybox
method=GET
try 'BusyBox httpd' "busybox httpd -f -p 127.0.0.1:$PORT"
