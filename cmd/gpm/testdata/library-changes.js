// The part of library.js that changes apps. One is only saved, and another has a build.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { promisify } = require('node:util');

module.exports = async (call, told, client) => {
  const remote = promisify(client.executeRemote).bind(client);
  const one = async (name) => (await call('describe', name))[0].pm2_env;
  const fails = (promise, text) => assert.rejects(promise, (error) => error.message.includes(text));

  const built = await call('list');
  assert.deepEqual(built.map((each) => each.name), ['built', 'built']);
  await call('start', 'sleep 600', { name: 'saved', minUptime: 100, env: { LIST: ['a', 1] } });
  const { pm_id: id, LIST, max_memory_restart: limit } = await one('saved');
  assert.deepEqual([LIST, limit], ['a,1', undefined]);
  await told(`start! ${id}`, `online ${id}`);
  await call('restart', 'saved');
  await told(`exit ${id}`, `restart! ${id}`, `online ${id}`);
  await call('reload', 'saved');
  await told(`exit ${id}`, `reload! ${id}`, `online ${id}`);

  for (const each of built) await call('restart', each.pm_id); // The library lists before each.
  assert.equal(fs.readFileSync('builds', 'utf8'), 'once\nonce\n');
  await call('restart', 'built', { name: 'renamed' });
  assert.equal((await call('describe', 'renamed')).length, 2);

  await fails(remote('restartProcessId', {}), 'give an id');
  await fails(remote('sendSignalToProcessId', { signal: 'SIGTERM' }), 'give an id');
  await fails(remote('msgProcess', { msg: 'echo' }), 'give an id');
  await fails(remote('restartProcessId', { id, env: { current_conf: { script: 'other.js' } } }), 'delete the app');
  await fails(remote('restartProcessId', { id, env: { current_conf: { cwd: '/' } } }), 'delete the app');
  await fails(call('sendDataToProcessId', id, { topic: 'big', data: 'x'.repeat(5 << 20) }), 'over 4M');

  const app = { name: 'saved', script: 'sleep 600', namespace: 'jobs', out_file: 'out.log', instances: 3 };
  await call('start', { ...app, env: { COLOUR: 'red', PM2_HOME: '/own' } });
  const now = await one('saved');
  assert.deepEqual([now.namespace, now.instances, now.args, now.COLOUR, now.PM2_HOME], ['jobs', 3, [], 'red', '/own']);
  assert.match(now.pm_out_log_path, /\/out.*\.log$/);
  await call('start', { ...app, instances: 1 });
  process.env.COLOUR = 'blue';
  await call('restart', 'saved', { updateEnv: true });
  const last = await one('saved');
  assert.deepEqual([last.instances, last.COLOUR, last.PM2_HOME], [1, 'blue', '/own']);

  const own = { ...app, name: 'own', instances: 1, min_uptime: 100, filter_env: ['SECRET'] };
  await call('start', { ...own, env: { SECRET: 'kept' }, env_test: { PM2_HOME: '/own' } }, { env: 'test' });
  const first = await one('own');
  assert.deepEqual([first.SECRET, first.PM2_HOME], ['kept', '/own']);
};
