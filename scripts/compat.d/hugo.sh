opens='Listens on it as a test, and moves if that fails'
from_debian hugo
echo 'title = "__RELEASE__"' >hugo.toml
mkdir layouts
echo '{{ .Site.Title }}' >layouts/index.html
method=GET
try Hugo "hugo server --port $PORT" --port "$PORT"
