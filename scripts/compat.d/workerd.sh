opens="In C++, on KJ's event loop"
from_npm workerd@1.20261211.1
files workerd.capnp fetch.mjs
try workerd 'workerd serve workerd.capnp' --port "$PORT"
