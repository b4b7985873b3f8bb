// Prints each message. A call is answered with its data, after doing what that asks.
const fs = require('node:fs');

process.on('message', (message) => {
  if (message === 'shutdown') process.exit(7);
  if (message?.type !== 'call') return console.log('got', JSON.stringify(message));
  const { data, id } = message;
  const reply = () => process.send({ type: 'reply', id, data: { echo: data, pid: process.pid } });
  if (data === 'ignore') return;
  if (data === 'crash') process.exit(1);
  if (data === 'fail') return process.send({ type: 'reply', id, error: { code: 42 } });
  if (data === 'hold') {
    console.log('holding');
    const timer = setInterval(() => fs.existsSync('release') && (clearInterval(timer), reply()), 10);
    return;
  }
  for (let n = 0; n < data?.broadcast; n++) process.send({ type: 'broadcast', data: n });
  if (data?.bytes) process.send({ type: 'broadcast', data: 'x'.repeat(data.bytes) });
  if (data?.say) process.send(data.say);
  reply();
});
process.send('ready');
