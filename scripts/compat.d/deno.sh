opens='In Rust, on Tokio'
from_npm deno@2.9.6
files fetch.mjs
export DENO_NO_UPDATE_CHECK=1
try Deno "deno serve --host 127.0.0.1 --port $PORT fetch.mjs" --port "$PORT"
