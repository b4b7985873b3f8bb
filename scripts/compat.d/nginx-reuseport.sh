opens='The master binds it once for each worker'
from_debian nginx-light
files nginx.conf
sed -i 's/listen [^;]*/& reuseport/; 1i worker_processes 2;' nginx.conf
try 'nginx, with reuseport and 2 workers' 'nginx -p . -e stderr -c nginx.conf'
