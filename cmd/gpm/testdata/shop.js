// A server whose release misbehaves as its prelude has set the global `flaw`: a function that may answer in its place.
// Every release fails /poison, and anything while the file $OUTAGE is there.
const fs = require('node:fs');

const version = 'v1';
const handle = globalThis.flaw ?? ((request, response, answer) => answer());

require('node:http').createServer((request, response) => {
  const down = request.url === '/poison' || fs.existsSync(process.env.OUTAGE ?? '');
  if (down) return void response.writeHead(500).end('down');
  handle(request, response, () => response.end(`${version} ${process.pid}\n`));
}).listen(Number(process.env.PORT), '127.0.0.1');
