// In cluster mode an app that would fork its own workers must see itself as one.
'use strict';

const net = require('node:net');

/** @typedef {import('./servers.cjs').Servers} Servers */
/** @typedef {import('node:cluster').Worker & {state: string}} Worker */

// After worker.disconnect(): how long an idle connection may stay, and how long any connection may.
const GRACE_MS = 1000;
const DRAIN_MS = 30_000;
/** How long a worker may run on with neither a channel nor a server. */
const LINGER_MS = 3000;
const CHECK_MS = 500;

const ONLY_IN_A_PRIMARY = [
  'disconnect', 'fork', 'SCHED_NONE', 'SCHED_RR', 'schedulingPolicy', 'settings', 'setupMaster', 'setupPrimary', 'workers',
];

/**
 * Node's net must still see a primary, or it would ask a primary for its sockets.
 * @param {() => unknown} getter
 */
function askedByNode(getter) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  /** @type {typeof prepareStackTrace} */
  const firstFrame = (_, [caller]) => `\n ${caller?.getFileName()}:`;
  // Under --frozen-intrinsics these have no effect, and the stack is the usual text.
  Reflect.set(Error, 'stackTraceLimit', 1);
  Reflect.set(Error, 'prepareStackTrace', firstFrame);
  try {
    const trace = { stack: '' };
    Error.captureStackTrace(trace, getter);
    return /^.*\n.*[ (]node:net:/.test(trace.stack);
  } finally {
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
    Reflect.set(Error, 'prepareStackTrace', prepareStackTrace);
  }
}

/**
 * A listener on the process asks gpm for messages, so the process has one only while the worker has a listener.
 * @param {Worker} worker @param {string} event
 */
function relay(worker, event) {
  const pass = (/** @type {unknown[]} */ ...args) => worker.emit(event, ...args);
  const unheard = (/** @type {string} */ name) => name === event && worker.listenerCount(event) === 0;
  worker.on('newListener', (name) => unheard(name) && process.on(event, pass));
  worker.on('removeListener', (name) => unheard(name) && process.off(event, pass));
}

/** Ends a worker that serves no more, so that gpm replaces it. */
function end() {
  console.error('gpm: ending this worker, which has disconnected and closed its servers but has not exited');
  process.exit();
}

/**
 * Ends a disconnected worker once it is idle. A worker that has neither listened nor asked to end is left alone.
 * @param {Worker} worker @param {Servers} servers
 */
function endOnceIdle(worker, servers) {
  let idleMs = 0;
  setInterval(() => {
    idleMs = worker.state === 'online' || servers.anyListens() ? 0 : idleMs + CHECK_MS;
    if (idleMs >= (servers.all.size > 0 ? DRAIN_MS : LINGER_MS)) end();
  }, CHECK_MS).unref();
}

/** @param {Worker} worker @param {Servers} servers @param {(graceMs: number) => void} drain */
function disconnect(worker, servers, drain) {
  if (worker.state === 'disconnecting' || worker.state === 'destroying') return worker;
  Object.assign(worker, { state: 'disconnecting', exitedAfterDisconnect: true });
  drain(GRACE_MS);
  setTimeout(end, DRAIN_MS).unref();
  // An HTTP server's own close() would cut the idle connections that clients are about to reuse.
  const closed = [...servers.all].map((server) => new Promise((done) => net.Server.prototype.close.call(server, done)));
  Promise.all(closed).then(() => setImmediate(() => process.connected && process.disconnect()));
  return worker;
}

/** @param {Worker} worker */
function destroy(worker) {
  if (worker.state === 'destroying') return;
  worker.exitedAfterDisconnect = true;
  if (!process.connected) process.exit(0);
  worker.state = 'destroying';
  process.once('disconnect', () => process.exit(0));
  setImmediate(() => process.connected && process.disconnect());
}

/** @param {import('./channel.cjs').Channel} channel @param {Servers} servers @param {(graceMs: number) => void} drain */
function poseAsWorker(channel, servers, drain) {
  const cluster = /** @type {import('node:cluster').Cluster & {Worker: any}} */ (/** @type {unknown} */ (require('node:cluster')));
  for (const [name, truth] of Object.entries({ isPrimary: true, isMaster: true, isWorker: false })) {
    /** @returns {boolean} */
    const get = () => (askedByNode(get) ? truth : !truth);
    Object.defineProperty(cluster, name, { get, set() {}, enumerable: true, configurable: true });
  }
  for (const name of ONLY_IN_A_PRIMARY) Reflect.deleteProperty(cluster, name);

  /** @type {Worker} */
  const worker = new cluster.Worker({ id: Number(process.env.GPM_INSTANCE) + 1, state: 'online' });
  Object.assign(worker, { process });
  /** @type {(socket: unknown, wanted: import('./udp.cjs').Wanted, done: import('./udp.cjs').Done) => void} */
  const _getServer = (_, wanted, done) => require('./udp.cjs').shareUdp(channel, wanted, done);
  Object.assign(cluster, { worker, _getServer });
  Object.assign(cluster.Worker.prototype, {
    disconnect: () => disconnect(worker, servers, drain),
    destroy: () => destroy(worker),
  });
  relay(worker, 'message');
  relay(worker, 'error');

  servers.on('listening', () => worker.state === 'online' && (worker.state = 'listening'));
  process.once('disconnect', () => {
    endOnceIdle(worker, servers);
    worker.emit('disconnect');
  });
}

module.exports = { poseAsWorker };
