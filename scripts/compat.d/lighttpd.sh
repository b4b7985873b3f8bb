opens='Listens, and polls in one process'
from_debian lighttpd
files lighttpd.conf
method=GET
try lighttpd 'lighttpd -D -f lighttpd.conf'
