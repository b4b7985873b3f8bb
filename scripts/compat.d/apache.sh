opens='Sets TCP_DEFER_ACCEPT, listens, then forks'
from_debian apache2-bin
files httpd.conf
try 'Apache httpd, with a pid file for each process' 'apache2 -d . -f httpd.conf -DFOREGROUND'
