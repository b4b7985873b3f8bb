// Everything that the preload needs of Node's internals.
'use strict';

const net = require('node:net');

/**
 * A libuv stream, as Node wraps it.
 * @typedef {object} Handle
 * @property {(backlog: number) => number} listen
 * @property {(callback?: () => void) => void} close
 * @property {(out: object) => number} [getsockname]
 * @property {(error: number, client: Handle) => void} [onconnection]
 * @property {(mode: number) => number} [fchmod]
 * @property {() => void} ref
 * @property {() => void} unref
 * @property {Handle | null} [pendingHandle]
 */

/** @typedef {[address: string | null, port: number, family: number, backlog?: number, fd?: number, flags?: number]} ListenArguments */
/** @typedef {net.Server & {_handle: Handle | null, _listen2(...args: ListenArguments): void}} Server */

/** @type {any} */
const hidden = { net, process };

/** @param {string} what @returns {never} */
function missing(what) {
  throw new Error(`gpm cannot share sockets on Node ${process.version}, which lacks ${what}; update gpm, or use an earlier Node`);
}

/** @returns {Server} the prototype whose _listen2 every listen() ends in */
function serverPrototype() {
  return hidden.net.Server.prototype._listen2 ? hidden.net.Server.prototype : missing('net.Server#_listen2');
}

/** @returns {Handle} a pipe that puts each descriptor it receives in pendingHandle */
function ipcPipe() {
  const quiet = process.noDeprecation;
  // Under --pending-deprecation, process.binding warns; a flag makes the property read-only.
  Reflect.set(process, 'noDeprecation', true);
  try {
    const { Pipe, constants } = hidden.process.binding('pipe_wrap');
    return new Pipe(constants.IPC);
  } catch {
    return missing("process.binding('pipe_wrap')");
  } finally {
    Reflect.set(process, 'noDeprecation', quiet);
  }
}

/** @returns {string} the address that Node listens on when the app names none */
function wildcard() {
  const handle = (hidden.net._createServerHandle ?? missing('net._createServerHandle'))('::', 0, 6);
  if (typeof handle === 'number') return '0.0.0.0';
  handle.close();
  return '::';
}

const flags = { ipv6Only: 1, reusePort: 2, readable: 1, writable: 2 };

module.exports = { serverPrototype, ipcPipe, wildcard, flags };
