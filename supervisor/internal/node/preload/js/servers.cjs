// Knows the servers of the process, from their listen() until their last connection has ended.
'use strict';

const { EventEmitter } = require('node:events');
const { serverPrototype } = require('./internals.cjs');

/** @typedef {import('node:net').Server & {closeIdleConnections?: () => void, keepAliveTimeout?: number}} Server */

/** Emits 'added' at a server's listen(), 'listening' with each server that listens, and 'session' with each HTTP/2 session. */
class Servers extends EventEmitter {
  /** @type {Set<Server>} */
  all = new Set();

  /** @param {Server} server */
  add(server) {
    if (this.all.has(server)) return;
    this.all.add(server);
    this.emit('added');
    const listening = () => this.emit('listening', server);
    const session = (/** @type {unknown} */ opened) => this.emit('session', opened);
    server.prependListener('listening', listening).on('session', session);
    server.once('close', () => this.all.delete(server.off('listening', listening).off('session', session)));
  }

  anyListens() {
    return [...this.all].some((server) => server.listening);
  }
}

function watchServers() {
  const servers = new Servers();
  const prototype = serverPrototype();
  const listen = prototype._listen2;
  prototype._listen2 = function _listen2(...args) {
    servers.add(this);
    return listen.apply(this, args);
  };
  return servers;
}

exports.Servers = Servers;
exports.watchServers = watchServers;
