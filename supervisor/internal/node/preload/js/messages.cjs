// Gives the app process.send and its family, as if it had been forked with an IPC channel.
'use strict';

const { EventEmitter } = require('node:events');

/** @typedef {import('./channel.cjs').Channel} Channel */
/** @typedef {{type?: unknown, id?: unknown, version?: unknown} | null} Fields */

const LONGEST_MESSAGE = 1 << 20;
const DECLARATION = /^\{"type":"axm:(action|option:configuration)"/;
const MOST_DECLARATIONS = 512;

/** @type {EventEmitter} */
const emitter = process;

/** @param {ErrorConstructor} Kind @param {string} code Node's for the same fault @param {string} text */
const coded = (Kind, code, text) => Object.assign(new Kind(text), { code });

/** @param {unknown} message @param {unknown} handle */
function serialize(message, handle) {
  if (message === undefined) throw coded(TypeError, 'ERR_MISSING_ARGS', 'The "message" argument must be specified');
  const json = typeof message === 'bigint' ? undefined : JSON.stringify(message);
  if (json === undefined) {
    throw coded(TypeError, 'ERR_INVALID_ARG_TYPE', 'The "message" argument must be a value that JSON can hold');
  }
  if (handle) {
    const text = 'gpm takes no handle with a message; to share a port, listen on it in each instance';
    throw coded(TypeError, 'ERR_INVALID_HANDLE_TYPE', text);
  }
  return json;
}

/** @param {unknown[]} args what follows the message: [handle[, options]][, callback] */
function sendArguments(args) {
  const at = args.findIndex((argument) => typeof argument === 'function');
  const [handle, options = {}] = at < 0 ? args : args.slice(0, at);
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw coded(TypeError, 'ERR_INVALID_ARG_TYPE', 'The "options" argument must be of type object');
  }
  return { handle, sent: /** @type {((error: Error | null) => void) | undefined} */ (args[at]) };
}

/** @param {Channel} channel */
function provideSend(channel) {
  let ready = false;
  /** @type {Set<string>} tx2 and its like declare their actions and options once, and a new daemon must hear of them. */
  const declared = new Set();
  channel.on('attach', () => {
    if (ready) channel.send('ready');
    for (const json of declared) channel.write(json);
  });

  process.send = (/** @type {unknown} */ message, /** @type {unknown[]} */ ...rest) => {
    const { handle, sent } = sendArguments(rest);
    if (!process.connected) {
      const error = coded(Error, 'ERR_IPC_CHANNEL_CLOSED', 'Channel closed');
      process.nextTick(() => (sent ? sent(error) : emitter.emit('error', error)));
      return false;
    }
    const json = serialize(message, handle);
    if (Buffer.byteLength(json) > LONGEST_MESSAGE) {
      const error = new RangeError('gpm did not take a message of over 1 MiB; pass large data in a file');
      const fields = /** @type {Fields} */ (message);
      if (fields?.type === 'reply') channel.send({ type: 'reply', id: fields.id, error: error.message });
      process.nextTick(sent ?? process.emitWarning, error);
      return false;
    }
    const accepted = channel.write(json, sent && ((error) => sent(error ?? null)));
    ready ||= message === 'ready';
    if (DECLARATION.test(json) && declared.size < MOST_DECLARATIONS) declared.add(json);
    return accepted;
  };
}

/** process.channel: it keeps the process alive while it has users, unless ref() or unref() has decided. */
class Control extends EventEmitter {
  #channel;
  #users = 0;
  /** @type {boolean | undefined} */
  #decided;
  #held = false;

  /** @param {Channel} channel */
  constructor(channel) {
    super();
    this.#channel = channel;
  }

  ref() {
    this.#decided = true;
    this.#update();
  }

  unref() {
    this.#decided = false;
    this.#update();
  }

  refCounted() {
    this.#users++;
    this.#update();
  }

  unrefCounted() {
    this.#users--;
    this.#update();
  }

  #update() {
    const held = process.connected && (this.#decided ?? this.#users > 0);
    if (held) this.#channel.open();
    this.#channel.hold(Number(held) - Number(this.#held));
    this.#held = held;
  }
}

/**
 * As in Node, a listener keeps the process alive, and messages wait while there is none.
 * @param {Channel} channel @param {Control} control @returns {() => void} unsubscribes
 */
function provideMessages(channel, control) {
  /** @type {unknown[]} the messages that were on their way when the last listener left */
  const waiting = [];
  /** @type {Fields} */
  let config = null;
  let subscribed = false;

  const listens = () => process.connected && emitter.listenerCount('message') > 0;
  function deliver() {
    while (waiting.length > 0 && listens()) emitter.emit('message', waiting.shift());
  }

  /** @param {boolean} wanted */
  function subscribe(wanted) {
    if (wanted === subscribed) return;
    channel.send({ type: wanted ? 'gpm:subscribe' : 'gpm:unsubscribe' });
    if (wanted) control.refCounted();
    else control.unrefCounted();
    subscribed = wanted;
  }

  channel.on('attach', () => subscribed && channel.send({ type: 'gpm:subscribe' }));
  channel.on('message', (/** @type {Fields} */ message) => {
    if (message?.type === 'config' && typeof message.version === 'number') {
      if (message.version === config?.version) return; // Each subscription begins with the current config.
      config = message;
    }
    if (subscribed || message?.type !== 'undelivered') waiting.push(message);
    deliver();
  });
  emitter.on('newListener', (name, listener) => {
    if (name !== 'message' || !process.connected) return;
    const missed = waiting.includes(config) ? null : config;
    subscribe(true);
    process.nextTick(() => {
      // A listener that renews itself with once() counts as one listener, and gets the config only once.
      if (missed && missed === config && emitter.rawListeners(name).includes(listener)) listener.call(process, missed);
      deliver();
    });
  });
  emitter.on('removeListener', (name) => name === 'message' && setImmediate(() => subscribe(listens())));
  return () => subscribe(false);
}

/** @param {Channel} channel */
function connectProcess(channel) {
  const control = new Control(channel);
  const unsubscribe = provideMessages(channel, control);
  provideSend(channel);
  Object.assign(process, { connected: true, channel: control });

  // Only the app's messages end. The connection stays, for sockets and the drain.
  process.disconnect = () => {
    if (!process.connected) {
      emitter.emit('error', coded(Error, 'ERR_IPC_DISCONNECTED', 'IPC channel is already disconnected'));
      return;
    }
    Object.assign(process, { connected: false, channel: null });
    unsubscribe();
    control.unref();
    channel.flush(() => emitter.emit('disconnect'));
  };
}

module.exports = { connectProcess };
