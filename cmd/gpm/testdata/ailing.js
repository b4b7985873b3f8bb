// A server that answers 500 while a file named sick, or sick-PID, is in its folder.
const fs = require('node:fs');

require('node:http').createServer((request, response) => {
  const sick = fs.existsSync(`sick-${process.pid}`) || (request.url === '/healthz' && fs.existsSync('sick'));
  response.writeHead(sick ? 500 : 200).end(sick ? 'database is down' : `v1 ${process.pid}`);
}).listen(process.argv[2] ?? process.env.PORT);
