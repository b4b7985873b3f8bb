opens='The master listens, then forks'
from_debian nginx-light
files nginx.conf
try nginx 'nginx -p . -e stderr -c nginx.conf'
