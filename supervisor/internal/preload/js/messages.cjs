// Gives the app process.send and process.on('message'), as if it had been forked with an IPC channel.
'use strict';

/** @typedef {import('./channel.cjs').Channel} Channel */
/** @typedef {{type?: unknown, id?: unknown, version?: unknown} | null} Fields */

const LONGEST_MESSAGE = 1 << 20;

/** @param {Channel} channel */
function provideSend(channel) {
  let ready = false;
  channel.on('attach', () => ready && channel.send('ready'));

  process.send = (/** @type {unknown} */ message, /** @type {unknown[]} */ ...rest) => {
    const json = JSON.stringify(message);
    if (json === undefined) throw new TypeError('The "message" argument must be a value that JSON can hold');
    const sent = /** @type {((error: Error | null) => void) | undefined} */ (rest.find((argument) => typeof argument === 'function'));
    if (Buffer.byteLength(json) > LONGEST_MESSAGE) {
      const error = new RangeError('gpm did not take a message of over 1 MiB; pass large data in a file');
      const fields = /** @type {Fields} */ (message);
      if (fields?.type === 'reply') channel.send({ type: 'reply', id: fields.id, error: error.message });
      process.nextTick(sent ?? process.emitWarning, error);
      return false;
    }
    const accepted = channel.write(json, sent && ((error) => sent(error ?? null)));
    ready ||= message === 'ready';
    return accepted;
  };
}

/** As in Node, a listener keeps the process alive, and messages wait while there is none. @param {Channel} channel */
function provideMessages(channel) {
  /** @type {import('node:events').EventEmitter} */
  const emitter = process;
  /** @type {unknown[]} those that were on their way when the last listener left */
  const waiting = [];
  /** @type {Fields} */
  let config = null;
  let subscribed = false;

  const listens = () => emitter.listenerCount('message') > 0;
  function deliver() {
    while (waiting.length > 0 && listens()) emitter.emit('message', waiting.shift());
  }

  /** @param {boolean} wanted */
  function subscribe(wanted) {
    if (wanted === subscribed) return;
    channel.send({ type: wanted ? 'gpm:subscribe' : 'gpm:unsubscribe' });
    channel.hold(wanted ? 1 : -1);
    subscribed = wanted;
  }

  channel.on('attach', () => subscribed && channel.send({ type: 'gpm:subscribe' }));
  channel.on('message', (/** @type {Fields} */ message) => {
    if (message?.type === 'config' && typeof message.version === 'number') {
      if (message.version === config?.version) return; // Each subscription begins with it.
      config = message;
    }
    if (subscribed || message?.type !== 'undelivered') waiting.push(message);
    deliver();
  });
  emitter.on('newListener', (name, listener) => {
    if (name !== 'message') return;
    const missed = waiting.includes(config) ? null : config;
    subscribe(true);
    process.nextTick(() => {
      // A loop of once() is one listener, which has had the config.
      if (missed && missed === config && emitter.rawListeners(name).includes(listener)) listener.call(process, missed);
      deliver();
    });
  });
  emitter.on('removeListener', (name) => name === 'message' && setImmediate(() => subscribe(listens())));
}

/** @param {Channel} channel */
function connectProcess(channel) {
  provideSend(channel);
  provideMessages(channel);
}

module.exports = { connectProcess };
