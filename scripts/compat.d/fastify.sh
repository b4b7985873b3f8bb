opens='A server for each address of localhost'
from_npm fastify@5.12.10
files fastify.js
keep_alive=yes
try Fastify fastify.js --port "$PORT"
