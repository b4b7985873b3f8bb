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
 * @property {() => number} [readStop]
 * @property {number} [fd]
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

/** @param {string} name @returns {any} */
function binding(name) {
  const quiet = process.noDeprecation;
  // Under --pending-deprecation, process.binding warns; a flag makes the property read-only.
  Reflect.set(process, 'noDeprecation', true);
  try {
    return hidden.process.binding(name);
  } catch {
    return missing(`process.binding('${name}')`);
  } finally {
    Reflect.set(process, 'noDeprecation', quiet);
  }
}

/** @returns {Handle} a pipe that carries descriptors, and puts each received descriptor in pendingHandle */
function ipcPipe() {
  const { Pipe, constants } = binding('pipe_wrap');
  return new Pipe(constants.IPC);
}

/** @param {string} path @returns {Handle} an ipcPipe. Its connect(2) has been made, and it reads nothing by itself. */
function dial(path) {
  const pipe = ipcPipe();
  const request = Object.assign(new (binding('pipe_wrap').PipeConnectWrap)(), { oncomplete() {} });
  /** @type {any} */ (pipe).connect(request, path);
  pipe.unref();
  return pipe;
}

/** @param {Handle} pipe @param {string} line @param {Handle} handle @param {() => void} done called once the write has ended, well or not */
function sendHandle(pipe, line, handle, done) {
  const request = Object.assign(new (binding('stream_wrap').WriteWrap)(), { handle, oncomplete: done });
  if (/** @type {any} */ (pipe).writeUtf8String(request, line, handle) !== 0) done();
}

/** @param {net.Server} server @returns {any} the list of an HTTP/1 server's parsers, one for each connection */
function parsersOf(server) {
  const key = Object.getOwnPropertySymbols(server).find((symbol) => symbol.description === 'http.server.connections');
  return key && /** @type {any} */ (server)[key];
}

/** @param {net.Server} server @returns {net.Socket[]} the connections that speak HTTP/1 */
const httpConnections = (server) => /** @type {any[]} */ (parsersOf(server)?.all() ?? []).flatMap((parser) => parser.socket ?? []);

/**
 * @param {net.Server} server
 * @returns {(net.Socket & {_handle: Handle})[]} an HTTP/1 server's plain TCP connections that have no request under way
 */
function idleConnections(server) {
  const list = parsersOf(server);
  if (!list) return [];
  const { TCP } = binding('tcp_wrap');
  const idle = new Set(list.idle());
  return /** @type {any[]} */ (list.all())
    .filter((parser) => parser.socket && (idle.has(parser) || parser.socket.bytesRead === 0))
    .map((parser) => parser.socket)
    .filter((socket) => socket._handle instanceof TCP && !socket._httpMessage && socket.writable && socket.writableLength === 0);
}

/** @param {string} code such as ECONNREFUSED @returns {number} libuv's number for it */
const errno = (code) => -(/** @type {Record<string, number>} */ (require('node:os').constants.errno)[code]);

/** @returns {string} the address that Node listens on when the app names none */
function wildcard() {
  const handle = (hidden.net._createServerHandle ?? missing('net._createServerHandle'))('::', 0, 6);
  if (typeof handle === 'number') return '0.0.0.0';
  handle.close();
  return '::';
}

/** A worker thread has no process._debugProcess. To load worker_threads takes up to 2 ms. */
const threadId = hidden.process._debugProcess ? 0 : require('node:worker_threads').threadId;

const flags = { ipv6Only: 1, reusePort: 2 };

/** @param {import('node:net').Socket} socket @returns {import('node:http').ServerResponse | null | undefined} */
const unfinishedResponse = (socket) => /** @type {any} */ (socket)._httpMessage;

module.exports = {
  serverPrototype, binding, ipcPipe, dial, sendHandle, httpConnections, idleConnections, unfinishedResponse, errno, wildcard, flags,
  threadId,
};
