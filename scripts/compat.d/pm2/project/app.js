// Says how it was started, and stays.
const fs = require('node:fs');

const watched = /^(T_.*|NODE_ENV|PORT|NODE_APP_INSTANCE|INSTANCE_ID|name)$/;
const env = Object.entries(process.env).filter(([name]) => watched.test(name)).sort().map((pair) => pair.join('='));
const facts = { args: process.argv.slice(2), flags: process.execArgv, cwd: process.cwd(), env };
console.log('out');
console.error('err');
process.on('message', (message) => {
  if (message !== 'shutdown') return;
  fs.writeFileSync('told', 'shutdown');
  process.exit();
});
process.on('SIGUSR2', () => fs.writeFileSync('told', 'SIGUSR2'));
setInterval(() => {}, 1000);
setTimeout(() => {
  fs.writeFileSync(`${process.env.SEEN}/${process.pid}`, JSON.stringify(facts));
  process.send?.('ready');
}, 100);
