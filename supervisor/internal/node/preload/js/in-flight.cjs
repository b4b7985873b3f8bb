// Counts the requests that a draining process has yet to answer in full.
'use strict';

const { httpConnections, unfinishedResponse } = require('./internals.cjs');

/** @param {import('node:net').Socket} socket */
function hasRequest(socket) {
  const response = unfinishedResponse(socket);
  if (!response) return socket.writableLength > 0;
  // An EventSource never ends, and its client connects again by itself.
  const head = /** @type {{_header?: string}} */ (response)._header ?? '';
  return response.req.method !== 'GET' || !/\r\ncontent-type: *text\/event-stream/i.test(head);
}

/**
 * @param {import('./servers.cjs').Servers} servers
 * @returns {number | undefined} undefined unless every server speaks HTTP/1 alone
 */
function inFlight(servers) {
  const all = [...servers.all];
  const { Server } = require('node:http');
  const speaksHttp1 = (/** @type {object} */ server) => server instanceof Server || server instanceof require('node:https').Server;
  if (all.length === 0 || !all.every(speaksHttp1)) return undefined;
  return all.flatMap(httpConnections).filter(hasRequest).length;
}

module.exports = { inFlight };
