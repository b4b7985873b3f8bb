# Serves one connection at a time, and notes each request in the file "seen".
# At /crash it dies once $QUEUED more connections wait in its queue.
import os, socket, struct, time

listener = socket.create_server(("127.0.0.1", int(os.environ["PORT"])), backlog=128)


def queued():  # For a listener, tcpi_unacked is the length of its queue.
    return struct.unpack_from("I", listener.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 32), 24)[0]


while True:
    conn, _ = listener.accept()
    with conn:
        line = conn.recv(9999, socket.MSG_PEEK).split(b"\r\n")[0]
        if not line:
            continue
        with open("seen", "ab") as seen:
            seen.write(line + b"\n")
        if b"unread" not in line:  # Bytes that are left unread turn the close into a reset.
            conn.recv(9999)
        if b"/crash" in line:
            while queued() < int(os.environ.get("QUEUED", 0)):
                time.sleep(0.01)
            if b"unread" in line:
                listener.close()
            os._exit(1)
        conn.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok")
