// Makes listen() take its socket from gpm.
'use strict';

const { AsyncResource } = require('node:async_hooks');
const { serverPrototype, wildcard, flags } = require('./internals.cjs');

/** @typedef {import('./internals.cjs').Handle} Handle */
/** @typedef {import('./internals.cjs').Server} Server */
/** @typedef {import('./internals.cjs').ListenArguments} ListenArguments */
/** @typedef {import('./channel.cjs').Channel} Channel */
/** @typedef {import('./channel.cjs').Message} Message */
/** @typedef {{path: string} | {host: string, port: number, v6only: boolean, reuse: boolean}} Address */
/** @typedef {{handle: Handle, server: Server, accept: () => void, refuse: () => void}} Listener */

/** @type {Map<string, Listener>} the sockets that the app holds, by gpm's name for them */
const listeners = new Map();

/** @param {ListenArguments} args @returns {Address | undefined} undefined for what gpm leaves to Node */
function addressOf([address, port, family, , fd, options = 0]) {
  if (typeof fd === 'number' && fd >= 0) return undefined;
  if (family === -1) return address && address[0] !== '\0' ? { path: require('node:path').resolve(address) } : undefined;
  if (!(port > 0) || address?.includes('%')) return undefined;
  return { host: address || wildcard(), port, v6only: Boolean(options & flags.ipv6Only), reuse: Boolean(options & flags.reusePort) };
}

/**
 * Stands in for a handle until gpm's arrives, so that address(), close() and
 * unref() work straight after listen().
 * @param {Address} address @param {Channel} channel
 */
function placeholder(address, channel) {
  let held = false;
  const hold = (/** @type {boolean} */ wanted) => {
    channel.hold(Number(wanted) - Number(held));
    held = wanted;
  };
  const standIn = {
    mode: 0,
    listen: () => 0,
    ref: () => hold(true),
    unref: () => hold(false),
    close: () => hold(false),
    fchmod: (/** @type {number} */ mode) => ((standIn.mode = mode), 0),
    getsockname: 'path' in address ? undefined : (/** @type {object} */ out) => {
      Object.assign(out, { address: address.host, family: address.host.includes(':') ? 'IPv6' : 'IPv4', port: address.port });
      return 0;
    },
  };
  return standIn;
}

/** @param {Channel} channel @returns {() => boolean} whether the process listens on a socket that it shares */
function shareSockets(channel) {
  const prototype = serverPrototype();
  const listen = prototype._listen2;
  /** @type {Map<number, {request: object, answer: (message?: Message, handle?: Handle) => void}>} */
  const pending = new Map();
  let lastId = 0;
  let serving = false;
  let boundItself = false;
  let inherited = false;

  prototype._listen2 = function _listen2(...args) {
    const address = this._handle ? undefined : addressOf(args);
    if (!address) {
      // A server whose socket comes from its own primary, or by activation, must still hear of a drain.
      if (this._handle ? args[1] > 0 : (args[4] ?? -1) >= 0) {
        inherited = true;
        channel.open();
      }
      return listen.apply(this, args);
    }
    const standIn = placeholder(address, channel);
    if (!(/** @type {{_unref?: boolean}} */ (this)._unref)) standIn.ref();
    this._handle = standIn;

    const request = { type: 'gpm:listen', id: ++lastId, pid: process.pid, ...address };
    const answer = AsyncResource.bind((/** @type {Message=} */ message, /** @type {Handle=} */ handle) => {
      pending.delete(request.id);
      standIn.close();
      if (handle && message?.socket) track(message.socket, handle, this, Boolean(message.shared), standIn.getsockname);
      if (this._handle !== standIn) handle?.close();
      if (message) askNext();
      if (this._handle !== standIn) return;
      this._handle = handle ?? null;
      if (!handle) bindItself(this, args, message);
      else listen.apply(this, args);
      if (standIn.mode && this._handle && 'path' in address) openToAll(address.path, standIn.mode);
    });
    channel.open();
    pending.set(request.id, { request, answer });
    if (pending.size === 1) askNext();
  };

  /** One at a time, so that gpm hears of a socket that was closed meanwhile before its address is asked for again. */
  function askNext() {
    const [first] = pending.values();
    if (first) channel.send(first.request);
  }

  /**
   * Where gpm cannot bind, Node's own attempt gives the true error, or succeeds by a capability of its own.
   * @param {Server} server @param {ListenArguments} args @param {Message} [refusal]
   */
  function bindItself(server, args, refusal) {
    if (refusal?.error === 'EADDRINUSE') args[5] = (args[5] ?? 0) & ~flags.reusePort; // or it would join the other's group
    listen.apply(server, args);
    if (!server._handle || !refusal) return;
    boundItself = true;
    channel.send({ type: 'gpm:listening' });
  }

  /** @param {string} socket @param {Handle} handle @param {Server} server @param {boolean} shared @param {Handle['getsockname']} name */
  function track(socket, handle, server, shared, name) {
    const { listen: startAccepting, close } = handle;
    /** @type {Listener} */
    const listener = { handle, server, accept() {}, refuse() {} };
    if (shared) { // gpm cannot steer a shared socket, so the process accepts only while it serves.
      handle.getsockname = name;
      handle.listen = (backlog) => {
        const waiting = placeholder({ path: '' }, channel);
        waiting.ref();
        listener.accept = () => void (waiting.close(), startAccepting.call(handle, backlog), listener.accept = () => {});
        listener.refuse = () => void (waiting.close(), close.call(handle), listener.accept = () => {});
        if (serving) listener.accept();
        return 0;
      };
    }
    let closed = false;
    handle.close = (callback) => {
      closed = true;
      close.call(handle, callback);
      listener.refuse();
      listeners.delete(socket);
      channel.send({ type: 'gpm:closed', socket, pid: process.pid });
    };
    // An app that only tests whether the port is free has closed it by then.
    setImmediate(() => {
      if (closed) return;
      listeners.set(socket, listener);
      if (serving) listener.accept();
      channel.send({ type: 'gpm:listening', socket });
    });
  }

  channel.on('gpm:socket', (message, handle) => pending.get(message.id)?.answer(message, handle));
  channel.on('gone', () => pending.forEach(({ answer }) => answer()));
  channel.on('attach', () => {
    for (const socket of listeners.keys()) channel.send({ type: 'gpm:listening', socket });
    askNext();
    if (boundItself) channel.send({ type: 'gpm:listening' });
  });
  channel.on('gpm:serve', () => {
    serving = true;
    listeners.forEach((listener) => listener.accept());
  });
  channel.on('gpm:drain', () => {
    serving = false;
    listeners.forEach((listener) => listener.refuse());
  });
  channel.on('gpm:connection', (message, client) => {
    const listener = listeners.get(message.socket);
    if (client && listener?.handle.onconnection) listener.handle.onconnection(0, client);
    else client?.close();
  });
  return () => listeners.size > 0 || inherited;
}

/** Does for a Unix socket's file what readableAll and writableAll ask. @param {string} path @param {number} mode */
function openToAll(path, mode) {
  const fs = require('node:fs');
  fs.chmodSync(path, fs.statSync(path).mode | (mode & flags.readable ? 0o444 : 0) | (mode & flags.writable ? 0o222 : 0));
}

module.exports = { shareSockets };
