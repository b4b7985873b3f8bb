// Gives idle keep-alive connections to gpm, which passes each connection to a serving instance
// when the next request comes.
'use strict';

const { dial, idleConnections, sendHandle } = require('./internals.cjs');

/** Node keeps a connection this much longer than it tells the client. */
const MARGIN_MS = 1000;
const WITHOUT_TIMEOUT_MS = 3_600_000;

/**
 * @param {string} path the channel's socket @param {import('./servers.cjs').Server} server
 * @returns {Promise<void>} settles when the connections have been sent
 */
async function parkIdle(path, server) {
  const idle = idleConnections(server);
  if (idle.length === 0) return;
  const pipe = dial(path);
  const line = `${JSON.stringify({ type: 'gpm:idle', keep_ms: (server.keepAliveTimeout || WITHOUT_TIMEOUT_MS) + MARGIN_MS })}\n`;
  await Promise.all(idle.map((socket) => new Promise((done) => {
    socket.setTimeout(0);
    socket._handle.readStop?.();
    // destroy() closes only this process's descriptor.
    sendHandle(pipe, line, socket._handle, () => done(socket.destroy()));
  })));
  pipe.close();
}

module.exports = { parkIdle };
