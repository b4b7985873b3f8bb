// The child protocol, over the process.send that gpm gives a Node app. Outside gpm, it sends and hears nothing.
'use strict';

const { readFileSync } = require('node:fs');

/** @typedef {typeof import('./index.d.ts')} Module */

const managed = Boolean(process.env.GPM_CHANNEL && process.send);
const instance = Number(process.env.GPM_INSTANCE ?? 0);
const OWN_TYPES = ['config', 'call', 'broadcast', 'undelivered'];

/** @type {Module['send']} */
function send(message) {
  if (managed && process.connected) process.send?.(/** @type {object} */ (message));
}

/** @param {(message: any) => boolean} wanted @param {(message: any) => void} take */
function listen(wanted, take) {
  const listener = (/** @type {unknown} */ message) => wanted(message) && take(message);
  if (managed) process.on('message', listener);
  return () => void process.off('message', listener);
}

/** @param {string} type */
const ofType = (type) => (/** @type {any} */ message) => message?.type === type;

/** @type {Module['ready']} */
const ready = () => send('ready');

/** @type {Module['broadcast']} */
const broadcast = (data) => send({ type: 'broadcast', data });

/** @type {Module['config']} */
function config() {
  const path = process.env.GPM_CONFIG;
  return JSON.parse(path ? readFileSync(path, 'utf8') : '{}');
}

/** @type {Module['onConfig']} */
const onConfig = (take) => listen(ofType('config'), (message) => take(message.data, message.version));

/** @type {Module['onBroadcast']} */
const onBroadcast = (take) => listen(ofType('broadcast'), (message) => take(message.data));

/** @type {Module['onUndelivered']} */
const onUndelivered = (take) => listen(ofType('undelivered'), ({ error, instances }) => take(error, instances ?? []));

/** @type {Module['onShutdown']} */
const onShutdown = (take) => listen((message) => message === 'shutdown', () => take());

/** @type {Module['onMessage']} */
const onMessage = (take) => listen((message) => message !== 'shutdown' && !OWN_TYPES.includes(message?.type), take);

let stopAnswering = () => {};

/** @type {Module['onCall']} */
function onCall(answer) {
  stopAnswering(); // A call has one reply.
  stopAnswering = listen(ofType('call'), async ({ id, data }) => {
    try {
      send({ type: 'reply', id, data: (await answer(data)) ?? null });
    } catch (error) {
      send({ type: 'reply', id, error: String((error instanceof Error && error.message) || error) || 'it has failed' });
    }
  });
  return stopAnswering;
}

module.exports = {
  managed, instance, ready, send, broadcast, config,
  onConfig, onCall, onBroadcast, onUndelivered, onShutdown, onMessage,
};
