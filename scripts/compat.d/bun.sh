opens='In native code, on the port in its environment'
from_npm bun@1.5.0
files bun.js
export DO_NOT_TRACK=1
try Bun.serve 'bun bun.js' --port "$PORT"
