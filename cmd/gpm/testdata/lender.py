# Listens on $PORT and lends the socket to the test, which then plays the app.
import os, signal, socket, sys

listener = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
with socket.socket(socket.AF_UNIX) as test:
    test.connect(sys.argv[1])
    socket.send_fds(test, [b"x"], [listener.fileno()])
signal.pause()
