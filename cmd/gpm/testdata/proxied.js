// A server that says who it is and what it was asked. Its port is its argument, if it has one.
const fs = require('node:fs');

require('node:http').createServer((request, response) => {
  const answer = () => response.end(JSON.stringify({ app: process.env.APP, index: process.env.GPM_INSTANCE, ...request.headers }));
  if (request.url !== '/wait') return answer();
  fs.writeFileSync('waiting', 'yes');
  const timer = setInterval(() => fs.existsSync('go') && (clearInterval(timer), answer()), 10);
}).on('upgrade', (request, socket) => {
  socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n');
  socket.on('error', () => {}).pipe(socket);
}).listen(process.argv[2] ?? process.env.PORT, '127.0.0.1');
