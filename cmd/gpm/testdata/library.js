// Drives gpm through PM2's own library.
const assert = require('node:assert/strict');
const { setTimeout } = require('node:timers/promises');
const { promisify } = require('node:util');
const pm2 = require('pm2');

const call = (method, ...args) => promisify(pm2[method]).apply(pm2, args);
const of = async (field) => (await call('describe', 'web')).map((each) => each[field] ?? each.pm2_env[field]);
const get = async () => (await fetch(`http://127.0.0.1:${process.argv[2]}`)).text();

async function main() {
  assert.equal((await call('connect')).new_pm2_instance, false);
  const bus = await call('launchBus');
  const hear = (topic, wanted = () => true) =>
    new Promise((resolve) => bus.on(topic, (packet) => wanted(packet) && resolve(packet)));
  const event = (name) => hear('process:event', (packet) => packet.event === name);
  const send = (id, topic, data) => call('sendDataToProcessId', id, { topic, data });

  let events = [];
  bus.on('process:event', ({ event, manually, process }) => events.push(`${event}${manually ? '!' : ''} ${process.pm_id}`));
  const told = async (...wanted) => {
    const deadline = Date.now() + 20000;
    while (events.length < wanted.length && Date.now() < deadline) await setTimeout(5);
    assert.deepEqual(events.sort(), wanted.sort());
    events = [];
  };
  if (process.argv[3] === 'changes') {
    await require('./library-changes.js')(call, told, pm2.Client);
    return call('disconnect');
  }

  const app = { script: 'library-app.js', name: 'web', instances: 3, max_memory_restart: '300M' };
  const online = event('online');
  const started = await call('start', { ...app, env: { PORT: process.argv[2], GREETING: 'one' } });
  assert.deepEqual(started.map((each) => each.pm2_env.status), ['online', 'online', 'online']);
  assert.equal((await online).process.name, 'web');
  assert.deepEqual(await of('max_memory_restart'), Array(3).fill(300 << 20));
  assert.deepEqual(await of('GREETING'), ['one', 'one', 'one']);
  const ids = await of('pm_id');

  const heard = [hear('log:out'), hear('custom:answer'), hear('process:msg'), hear('log:err')];
  for (const topic of ['say', 'back', 'raw']) await send(ids[1], topic, 'hello');
  await call('sendSignalToProcessName', 'SIGUSR2', 'web');
  const [out, typed, raw, err] = await Promise.all(heard);
  assert.deepEqual([out.data, typed.data, raw.raw, err.data], ['hello\n', 'hello', 'hello', 'signalled\n']);
  assert.equal(out.process.pm_id, ids[1]);
  assert.deepEqual((await call('trigger', 'web', 'echo', 'x')).map((reply) => reply.data.return.got), ['x', 'x', 'x']);

  await told(...ids.flatMap((id) => [`start! ${id}`, `online ${id}`]));
  await call('restart', ids[1]);
  await told(`exit ${ids[1]}`, `restart! ${ids[1]}`, `online ${ids[1]}`);
  assert.deepEqual(await of('restart_time'), [0, 1, 0]);
  await call('restart', { ...app, env: { GREETING: 'two' } });
  assert.deepEqual(await of('restart_time'), [1, 2, 1]);
  assert.equal(await get(), 'two');
  await told(...ids.flatMap((id) => [`exit ${id}`, `restart! ${id}`, `online ${id}`]));
  await call('reload', 'web');
  await told(...ids.flatMap((id) => [`online ${id}`, `reload! ${id}`, `exit ${id}`]));
  assert.deepEqual(await of('restart_time'), [2, 3, 2]);

  const thrown = hear('process:exception');
  await send(ids[0], 'throw', 'no cart').catch(() => {});
  assert.equal((await thrown).data.message, 'no cart');
  assert.match((await thrown).data.stack, /^TypeError: no cart\n {4}at /);
  await told(`exit ${ids[0]}`, `restart ${ids[0]}`, `online ${ids[0]}`);

  await call('scale', 'web', 2);
  await told(`exit ${ids[2]}`, `delete! ${ids[2]}`);
  await call('stop', 'web');
  await told(...ids.slice(0, 2).flatMap((id) => [`exit ${id}`, `stop! ${id}`]));
  assert.deepEqual(await of('status'), ['stopped', 'stopped']);
  await assert.rejects(call('sendLineToStdin', ids[0], 'x'), (error) => /sendLineToStdin/.test(error.message));
  const deleted = event('delete');
  assert.equal((await call('delete', 'web')).length, 2);
  assert.equal((await deleted).process.status, 'stopped');
  await told(`delete! ${ids[0]}`, `delete! ${ids[1]}`);
  assert.deepEqual(await of('pid'), []);
  await assert.rejects(call('start', 'echo no luck && exit 3', { name: 'bad' }), (error) => /no luck/.test(error.message));
  bus.close(); // trigger has opened another, which is the one that disconnect closes.
  await call('disconnect');
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
