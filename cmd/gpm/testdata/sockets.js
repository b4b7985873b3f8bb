// A socket.io server, and with "client" as a second argument, clients that poll it from several addresses.
const http = require('node:http');

const port = Number(process.env.PORT);

async function converse(localAddress) {
  const socket = require('socket.io-client').io(`http://127.0.0.1:${port}`, {
    transports: ['polling'], reconnection: false, withCredentials: true, forceNew: true, agent: new http.Agent({ localAddress }),
  });
  socket.on('connect_error', (error) => { throw error; });
  const pids = new Set();
  for (let i = 0; i < 10; i++) pids.add(await socket.emitWithAck('pid'));
  socket.close();
  console.log([...pids].join(' '));
}

if (process.argv[2] === 'client') {
  for (let host = 2; host < 14; host++) converse(`127.0.0.${host}`);
} else {
  const server = http.createServer().listen(port);
  new (require('socket.io').Server)(server).on('connection', (socket) => socket.on('pid', (answer) => answer(process.pid)));
}
