const tx2 = require('tx2');

tx2.metric({ name: 'Queue "a"', unit: 'jobs', val: () => 7 });
tx2.action('echo', (parameters, reply) => reply({ got: parameters }));
process.on('message', (packet) => {
  if (packet.topic === 'say') console.log(packet.data);
  if (packet.topic === 'back') process.send({ type: 'custom:answer', data: packet.data });
  if (packet.topic === 'raw') process.send(packet.data);
  if (packet.topic === 'throw') throw new TypeError(packet.data);
});
process.on('SIGUSR2', () => console.error('signalled'));
require('node:http').createServer((_, response) => response.end(process.env.GREETING)).listen(process.env.PORT);
