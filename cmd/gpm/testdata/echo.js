// A server on $PORT with a route for each thing that a proxy must get right.
const fs = require('node:fs');

require('node:http').createServer((request, response) => {
  if (request.url === '/echo') {
    response.flushHeaders();
    request.pipe(response);
  } else if (request.url === '/events') {
    response.writeHead(200, { 'Content-Type': 'text/event-stream' }).write(`data: ${process.pid}\n\n`);
  } else if (request.url === '/poison') {
    fs.appendFileSync('poisoned', 'x');
    request.socket.destroy();
  } else {
    response.end(JSON.stringify({ pid: process.pid, index: process.env.GPM_INSTANCE, url: request.url, ...request.headers }));
  }
}).on('upgrade', (request, socket) => {
  socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n');
  socket.pipe(socket);
}).listen(process.env.PORT, '127.0.0.1');
