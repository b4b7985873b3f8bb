opens='In Go, before its routes have loaded'
from_conda traefik=3.7.1
files traefik
try Traefik 'traefik --configFile traefik.yml' --port "$PORT"
