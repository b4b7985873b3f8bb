// Takes a CPU profile or a heap snapshot for gpm, which asks on a socket that carries nothing else.
// Each order is a line of JSON, and so is its answer. A file follows its answer, and ends with a NUL.
// When the socket closes, the profiler stops.
'use strict';

const { writeSync } = require('node:fs');
const { findSourceMap } = require('node:module');
const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');
const { httpConnections, unfinishedResponse } = require('./internals.cjs');

/** @typedef {import('node:inspector/promises').Session} Session */
/** @typedef {import('node:inspector').Profiler.Profile} Profile */
/** @typedef {import('./servers.cjs').Servers} Servers */

const POLL_MS = 10;
/** How long a connection that cannot be parked gets to send the request whose answer ends it. */
const LINGER_MS = 500;
/** How long the event loop stands still for a gpm that does not read. */
const PATIENCE_MS = 20_000;

/** Moves each function to its place in the source, where Node has a map. @param {Profile} profile */
function mapToSources(profile) {
  /** @type {Map<string, import('node:module').SourceMap | undefined>} */
  const maps = new Map();
  for (const node of profile.nodes) {
    const { url, lineNumber, columnNumber } = node.callFrame;
    if (!maps.has(url)) maps.set(url, /^(file:|\/)/.test(url) ? findSourceMap(url) : undefined);
    const entry = maps.get(url)?.findEntry(lineNumber, columnNumber);
    if (!entry || !('originalSource' in entry) || !entry.originalSource) continue;
    Object.assign(node.callFrame, { url: entry.originalSource, lineNumber: entry.originalLine, columnNumber: entry.originalColumn });
    delete node.positionTicks;
  }
  return profile;
}

/** Lets requests end, and gives idle connections to gpm. @param {string} path @param {Servers} servers @param {number} ms */
async function shedClients(path, servers, ms) {
  for (const began = Date.now(); Date.now() - began < ms; await sleep(POLL_MS, undefined, { ref: false })) {
    for (const server of servers.all) await require('./park.cjs').parkIdle(path, server);
    const left = [...servers.all].flatMap(httpConnections);
    if (left.length === 0 || (Date.now() - began > LINGER_MS && !left.some(unfinishedResponse))) return;
  }
}

/** @param {number} fd @returns {(text: string) => boolean} writes without the event loop, until a write has failed */
function blockingWriter(fd) {
  const nap = new Int32Array(new SharedArrayBuffer(4));
  let open = true;
  return (text) => {
    const deadline = Date.now() + PATIENCE_MS;
    for (let rest = Buffer.from(open ? text : ''); open && rest.length > 0;) {
      try {
        rest = rest.subarray(writeSync(fd, rest));
      } catch (error) {
        open = /** @type {NodeJS.ErrnoException} */ (error).code === 'EAGAIN' && Date.now() < deadline;
        Atomics.wait(nap, 0, 0, 1);
      }
    }
    return open;
  };
}

/** The file leaves in pieces, so it is never in memory. @param {Session} session @param {number} fd @param {Servers} servers */
async function takeSnapshot(session, fd, servers) {
  const write = blockingWriter(fd);
  if (!write('{}\n')) return; // gpm no longer waits for this snapshot.
  session.on('HeapProfiler.addHeapSnapshotChunk', ({ params }) => write(params.chunk));
  try {
    await session.post('HeapProfiler.takeHeapSnapshot');
    write('\0');
  } finally {
    // Timers come before reads, so a keep-alive timeout would reset the requests that have waited.
    for (const socket of [...servers.all].flatMap(httpConnections)) if (socket.timeout) socket.setTimeout(socket.timeout);
  }
}

/** @param {import('./internals.cjs').Handle} handle @param {import('./channel.cjs').Channel} channel @param {Servers} servers */
function takeOrders(handle, channel, servers) {
  const socket = new net.Socket(/** @type {net.SocketConstructorOpts} */ ({ handle })).unref();
  const answer = (fields = {}) => socket.write(`${JSON.stringify(fields)}\n`);
  /** @type {Session} */
  let session;

  /** @type {Record<string, (ms: number) => unknown>} */
  const orders = {
    open() {
      session = new (require('node:inspector/promises').Session)();
      session.connect();
      socket.once('close', () => session.disconnect());
      answer({ heap: process.memoryUsage().heapUsed });
    },
    async start() {
      await session.post('Profiler.enable');
      await session.post('Profiler.start');
      answer();
    },
    async stop() {
      const { profile } = await session.post('Profiler.stop');
      const file = JSON.stringify(mapToSources(profile));
      answer();
      socket.end(`${file}\0`);
    },
    shed: (ms) => shedClients(channel.path, servers, ms).then(() => answer()),
    async snapshot() {
      await takeSnapshot(session, Number(handle.fd), servers);
      socket.destroy();
    },
  };

  socket.on('error', () => {}).on('data', async (line) => {
    channel.emit('blocking', true);
    try {
      const { order, ms } = JSON.parse(String(line)); // A line this short arrives in one read.
      await orders[order](ms);
    } catch (error) {
      answer({ error: String(error) });
      socket.end();
    }
    channel.emit('blocking', false);
  });
}

module.exports = { takeOrders };
