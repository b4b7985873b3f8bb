# No server to reload: it applies `gpm export kubernetes` to a real API server.
from_conda kubernetes-server=1.34 kubernetes-client=1.34 etcd
cp -r "$cases/kubernetes/." .
./apply "$PORT" "$(free_port $((PORT + 100)))" "$(free_port $((PORT + 200)))"
