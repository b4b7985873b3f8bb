opens="In EventMachine's C++"
from_debian thin
files config.ru
try Thin "thin start --address 127.0.0.1 --port $PORT" --port "$PORT"
