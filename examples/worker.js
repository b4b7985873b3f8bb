// A worker that needs no package.
//
//   gpm start examples/worker.js -i 4
//   gpm config set worker factor 3
//   seq 10 | gpm map worker
let config = {};

process.on('message', (message) => {
  if (message?.type === 'config') config = message.data;
  if (message?.type !== 'call') return;
  const outcome = typeof message.data === 'number' ? { data: message.data * (config.factor ?? 2) } : { error: 'not a number' };
  process.send({ type: 'reply', id: message.id, ...outcome });
});
