// Makes listen() take its socket from gpm.
'use strict';

const { AsyncResource } = require('node:async_hooks');
const { serverPrototype, wildcard, flags } = require('./internals.cjs');
const { isPrivate } = require('./socket-file.cjs');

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
  if (family === -1) {
    const path = address && address[0] !== '\0' ? require('node:path').resolve(address) : '';
    return path && !isPrivate(path) ? { path } : undefined;
  }
  if (!(port > 0) || address?.includes('%')) return undefined;
  return { host: address || wildcard(), port, v6only: Boolean(options & flags.ipv6Only), reuse: Boolean(options & flags.reusePort) };
}

/** The protocol that a server's class suggests, unless it is plain HTTP/1. @param {Server} server @returns {string | undefined} */
function protocolOf(server) {
  if ('setSecureContext' in server) return 'TLS';
  return 'updateSettings' in server ? 'HTTP/2' : undefined;
}

/** @param {Channel} channel @returns {(wanted: boolean) => void} has the channel keep the process alive, or not */
function holder(channel) {
  let held = false;
  return (wanted) => {
    channel.hold(Number(wanted) - Number(held));
    held = wanted;
  };
}

/**
 * Stands in for a handle until gpm's handle arrives, so that address(), close() and unref() work straight after listen().
 * @param {Address} address @returns {Handle}
 */
function placeholder(address) {
  const standIn = { listen: () => 0, ref() {}, unref() {}, close() {} };
  if ('path' in address) return { ...standIn, fchmod: (wanted) => openToAll(address.path, wanted) };
  const name = { address: address.host, family: address.host.includes(':') ? 'IPv6' : 'IPv4', port: address.port };
  return { ...standIn, getsockname: (out) => (Object.assign(out, name), 0) };
}

/**
 * @param {Channel} channel @param {(question: object) => Message | undefined} ask
 * @returns {() => boolean} whether the process listens on a socket that it shares
 */
function shareSockets(channel, ask) {
  const prototype = serverPrototype();
  const listen = prototype._listen2;
  /** @type {Map<number, {request: object, answer: (message?: Message, handle?: Handle) => void}>} */
  const pending = new Map();
  let lastId = 0;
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
    const request = { type: 'gpm:listen', id: ++lastId, pid: process.pid, socket: '0', protocol: protocolOf(this), ...address };
    if ('path' in address) { // The file must be there when listen() returns, for the app to change its mode or owner.
      const reserved = ask({ ...request, type: 'gpm:reserve', mode: 0o777 & ~process.umask() });
      if (!reserved?.socket) return bindItself(this, args, reserved);
      request.socket = reserved.socket;
    }
    const standIn = placeholder(address);
    this._handle = standIn;
    channel.hold(1); // Node calls back even for a server that does not keep the process alive.

    const answer = AsyncResource.bind((/** @type {Message=} */ message, /** @type {Handle=} */ handle) => {
      pending.delete(request.id);
      channel.hold(-1);
      if (handle && message?.socket) track(message.socket, handle, this, Boolean(message.shared), standIn.getsockname);
      if (this._handle !== standIn) handle?.close();
      if (message) askNext();
      if (this._handle !== standIn) return;
      this._handle = handle ?? null;
      if (!handle) bindItself(this, args, message);
      else listen.apply(this, args);
    });
    channel.open();
    pending.set(request.id, { request, answer });
    if (pending.size === 1) askNext();
  };

  /** Sends one request at a time, so that gpm hears of a closed socket before its address is asked for again. */
  function askNext() {
    const [first] = pending.values();
    if (first) channel.send(first.request);
  }

  /**
   * Where gpm cannot bind, Node's own attempt gives the true error, or succeeds by a capability of its own.
   * @param {Server} server @param {ListenArguments} args @param {Message} [refusal]
   */
  function bindItself(server, args, refusal) {
    if (refusal?.error === 'EADDRINUSE') args[5] = (args[5] ?? 0) & ~flags.reusePort; // or it would join the holder's group
    // Behind the proxy, gpm names a private port in place of a port that is fixed in the code.
    if (refusal?.host && refusal.port) args.splice(0, 3, refusal.host, refusal.port, refusal.host.includes(':') ? 6 : 4);
    listen.apply(server, args);
    if (!server._handle || !refusal) return;
    boundItself = true;
    channel.send({ type: 'gpm:listening' });
  }

  /** @param {string} socket @param {Handle} handle @param {Server} server @param {boolean} shared @param {Handle['getsockname']} name */
  function track(socket, handle, server, shared, name) {
    const { listen: startAccepting, close, ref, unref } = handle;
    /** @type {Listener} */
    const listener = { handle, server, accept() {}, refuse() {} };
    if (shared) { // gpm cannot steer a shared socket, so the process accepts only while it serves.
      handle.getsockname = name;
      handle.listen = (backlog) => {
        const hold = holder(channel);
        const stopWaiting = () => {
          hold(false);
          Object.assign(handle, { ref, unref });
          listener.accept = () => {};
        };
        hold(true);
        Object.assign(handle, { ref: () => (hold(true), ref.call(handle)), unref: () => (hold(false), unref.call(handle)) });
        listener.accept = () => void (stopWaiting(), startAccepting.call(handle, backlog));
        listener.refuse = () => void (stopWaiting(), close.call(handle));
        if (channel.serving) listener.accept();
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
      if (channel.serving) listener.accept();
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
  channel.on('gpm:serve', () => listeners.forEach((listener) => listener.accept()));
  channel.on('gpm:drain', () => listeners.forEach((listener) => listener.refuse()));
  channel.on('gpm:connection', (message, client) => {
    const listener = listeners.get(message.socket);
    if (client && listener?.handle.onconnection) listener.handle.onconnection(0, client);
    else client?.close();
  });
  return () => listeners.size > 0 || inherited;
}

/** Does for a Unix socket's file what readableAll (1) and writableAll (2) ask. @param {string} path @param {number} wanted */
function openToAll(path, wanted) {
  const fs = require('node:fs');
  fs.chmodSync(path, fs.statSync(path).mode | (wanted & 1 ? 0o444 : 0) | (wanted & 2 ? 0o222 : 0));
  return 0;
}

module.exports = { shareSockets, holder };
