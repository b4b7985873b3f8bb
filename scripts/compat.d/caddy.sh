opens='Sets SO_REUSEPORT itself, and has an admin port too'
from_debian caddy
files Caddyfile
export ADMIN_PORT=$((PORT + 1))
try Caddy 'caddy run'
