opens='In Go; it answers 404 until its routes have loaded, which only a health check shows'
from_conda traefik=3.7.1
files traefik
try Traefik 'traefik --configFile traefik.yml' --health-check /
