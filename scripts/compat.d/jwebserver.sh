opens='A Java channel, with a selector'
from_conda openjdk=25.0.2
PATH=$prefix/lib/jvm/bin:$PATH
method=GET
try jwebserver "jwebserver -b 127.0.0.1 -p $PORT" --port "$PORT"
