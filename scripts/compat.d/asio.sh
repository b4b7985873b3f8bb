# The server is the example that comes with Asio.
opens='Adds its socket to epoll before bind()'
from_debian libboost1.81-dev libboost1.81-doc g++
example=/usr/share/doc/libboost1.81-doc/examples/libs/asio/example/cpp11/http/server
compile() { mkdir "$prefix" && cat "$example"/*.cpp | g++ -x c++ -I "$example" -pthread -o "$prefix/http_server" -; }
cached "asio $version" compile
PATH=$prefix:$PATH
try "Boost.Asio's example server" "http_server 127.0.0.1 $PORT ."
