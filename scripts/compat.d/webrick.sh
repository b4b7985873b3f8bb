opens='Listens, and calls shutdown() on the listener at the end'
from_debian ruby-webrick
files webrick.rb
try WEBrick webrick.rb --port "$PORT"
