// A mail server that prints what it is sent.
require('node:net').createServer((socket) => {
  let inBody = false;
  socket.write('220 ready\r\n');
  require('node:readline').createInterface({ input: socket }).on('line', (line) => {
    if (inBody && line !== '.') return console.log(line);
    inBody = line === 'DATA';
    socket.write(inBody ? '354 go on\r\n' : '250 ok\r\n');
  });
}).listen(process.env.PORT, '127.0.0.1');
