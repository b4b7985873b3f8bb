// Counts the requests that the process answers, and tells gpm in batches. No timer runs while there are no requests.
// During a trial it also ends connections early, so that their clients are drawn between old and new again.
'use strict';

const { subscribe } = require('node:diagnostics_channel');
const { setImmediate, setInterval, clearInterval } = require('node:timers');
const { performance } = require('node:perf_hooks');
const { unfinishedResponse } = require('./internals.cjs');

/** @typedef {import('node:http').ServerResponse} Response */
/** @typedef {import('node:net').Socket} Socket */
/** @typedef {{socket: Socket, own: boolean, born: number, drawn: boolean, requests: number, last?: Response,
 *   began: number, weight: number}} Connection */
/** @typedef {{route: string, status: number, client?: string, count: number}} Failure */
/** @typedef {{classes: number[], durations: Uint32Array, sum_ms: number, failures: Failure[], overdue: number}} Counts */

const BROKEN = 0;
const BUCKETS = 96;
const TICK_MS = 25;
const REPORT_MS = 250;
const OVERDUE_MS = 3000;
/** Timing a request costs more than counting it. Beyond this many requests in a report, only a sample is timed. */
const MOST_TIMED = 128;
const MOST_FAILURES = 16;
const MOST_OWN_PORTS = 256;
/** While old and new are mixed, a connection ends after so many requests or milliseconds. */
const MIXED = { requests: 16, ms: 200, sessionMs: 500 };

/** @param {number} ms @returns {number} the histogram's bucket, as in counts.go */
const bucketOf = (ms) => Math.min(Math.max(Math.floor(4 * Math.log2(ms * 16)), 0), BUCKETS - 1);

/** @param {Uint32Array} counts */
const sparse = (counts) => Object.fromEntries([...counts.entries()].filter(([, count]) => count > 0));

/** @param {unknown} method @param {unknown} url @returns {string} without the query, which may hold secrets */
const routeOf = (method, url) => `${method} ${String(url).split('?', 1)[0].slice(0, 100)}`;

class Tally {
  /** @type {(Counts | undefined)[]} of the requests that were not drawn, and of those that were */
  #counts = [undefined, undefined];
  /** @type {Map<object, {began: number, drawn: boolean}>} the requests that have no answer yet, during a trial */
  waiting = new Map();
  /** Whether gpm is waiting for each report. */
  urgent = false;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  /** Counts the responses whose counting has been put off. */
  catchUp = () => {};
  #flushing = false;
  #idle = true;
  #stride = 1;
  #untimed = 0;
  #loop = { ticked: 0, reported: 0, delay: 0, use: performance.eventLoopUtilization() };

  /** @param {import('./channel.cjs').Channel} channel */
  constructor(channel) {
    this.channel = channel;
  }

  /** @param {boolean} drawn */
  #of(drawn) {
    return this.#counts[drawn ? 1 : 0] ?? this.#begin(drawn);
  }

  /** @param {boolean} drawn @returns {Counts} */
  #begin(drawn) {
    this.wake();
    const durations = new Uint32Array(BUCKETS);
    return (this.#counts[drawn ? 1 : 0] = { classes: [0, 0, 0, 0, 0, 0], durations, sum_ms: 0, failures: [], overdue: 0 });
  }

  /** @returns {number} how many requests the next request stands for if it is to be timed, or else 0 */
  sample() {
    if (this.urgent) return 1;
    if (--this.#untimed > 0) return 0;
    this.#untimed = 1 + Math.floor(Math.random() * (2 * this.#stride - 1));
    this.wake();
    return this.#stride;
  }

  /** @param {boolean} drawn @param {number} began @param {number} weight */
  time(drawn, began, weight) {
    const counts = this.#of(drawn);
    const ms = performance.now() - began;
    counts.durations[bucketOf(ms)] += weight;
    counts.sum_ms += weight * ms;
  }

  /** @param {boolean} drawn @param {number} status @returns {boolean} whether it has failed */
  count(drawn, status) {
    this.#of(drawn).classes[status >= 500 ? 5 : (status / 100) | 0]++;
    return status === BROKEN || status >= 500;
  }

  /** @param {boolean} drawn @param {string} route @param {number} status @param {string | undefined} client */
  name(drawn, route, status, client) {
    const { failures } = this.#of(drawn);
    const known = failures.find((f) => f.route === route && f.status === status && f.client === client);
    if (known) known.count++;
    else if (failures.length < MOST_FAILURES) failures.push({ route, status, client, count: 1 });
    if (this.urgent) this.flushSoon();
  }

  wake() {
    this.#idle = false;
    if (this.#timer) return;
    const now = performance.now();
    this.#loop = { ticked: now, reported: now, delay: 0, use: performance.eventLoopUtilization() };
    this.#timer = setInterval(() => this.#tick(), TICK_MS).unref();
  }

  #tick() {
    const now = performance.now();
    const loop = this.#loop;
    loop.delay = Math.max(loop.delay, now - loop.ticked - TICK_MS);
    loop.ticked = now;
    for (const [request, { began, drawn }] of this.waiting) {
      if (now - began < OVERDUE_MS) break;
      this.waiting.delete(request);
      this.#of(drawn).overdue++;
    }
    if (now - loop.reported < REPORT_MS) return void (this.urgent && this.flush());
    this.catchUp();
    const answered = this.#counts[0]?.classes.reduce((sum, count) => sum + count) ?? 0;
    this.#stride = Math.max(Math.round(answered / MOST_TIMED), 1);
    this.#untimed = Math.min(this.#untimed, this.#stride);
    if (this.#idle && this.waiting.size === 0) return void (this.#timer = void clearInterval(this.#timer));
    const { utilization, active } = performance.eventLoopUtilization(loop.use);
    this.flush({ use: utilization, delay_ms: loop.delay, busy_ms: active });
    this.#loop = { ticked: now, reported: now, delay: 0, use: performance.eventLoopUtilization() };
    this.#idle = true;
  }

  flushSoon() {
    if (this.#flushing) return;
    this.#flushing = true;
    setImmediate(() => this.flush()).unref();
  }

  /** @param {{use: number, delay_ms: number, busy_ms: number}} [loop] */
  flush(loop) {
    this.catchUp();
    const reports = this.#counts.flatMap((counts, drawn) => (
      counts ? [{ ...counts, durations: sparse(counts.durations), drawn: drawn === 1 }] : []
    ));
    this.#counts = [undefined, undefined];
    this.#flushing = false;
    if (loop || reports.length > 0) this.channel.send({ type: 'gpm:requests', reports: [...reports, { loop }] });
  }
}

/**
 * What gpm has asked for. The mode is 'watch', 'mix' or 'leave' during a trial, and ownPorts are the
 * source ports of gpm's own checks.
 * @typedef {{mode: string, since: number, draining: boolean, ownPorts: Set<number | undefined>}} Orders
 */

/** @param {Tally} tally @param {Orders} orders */
function countHttp1(tally, orders) {
  /** @type {WeakMap<Socket, Connection>} A property would change the sockets' shape, and slow Node's own code. */
  const connections = new WeakMap();
  /** @type {Set<Connection>} the connections whose `last` response is counted at their next request, or at the next report */
  const uncounted = new Set();
  const isDrawn = (/** @type {Connection} */ connection) => connection.drawn && orders.mode === 'mix';

  /** @param {Connection} connection @param {Response} response @param {number} status */
  function count(connection, response, status) {
    if (tally.count(isDrawn(connection), status)) {
      const request = /** @type {typeof response.req & {originalUrl?: string}} */ (response.req);
      const route = routeOf(request.method, request.originalUrl ?? request.url);
      tally.name(isDrawn(connection), route, status, connection.socket.remoteAddress);
    }
    if (orders.draining) tally.flushSoon();
  }

  /** @param {Connection} connection @param {Response} response @param {number} weight */
  function follow(connection, response, weight) {
    const began = (connection.began = performance.now());
    connection.weight = weight;
    response.on('finish', () => {
      connection.weight = 0;
      if (weight > 0) tally.time(isDrawn(connection), began, weight);
      count(connection, response, response.statusCode);
    });
  }

  /** @param {Connection} connection */
  function settle(connection) {
    const { last } = connection;
    connection.last = undefined;
    if (last?.writableFinished) count(connection, last, last.statusCode);
    else if (last) follow(connection, last, 0);
  }

  tally.catchUp = () => {
    uncounted.forEach(settle);
    uncounted.clear();
  };

  /** @param {Socket} socket @param {Response} first @returns {Connection} */
  function open(socket, first) {
    const claimed = orders.ownPorts.size > 0 && orders.ownPorts.delete(socket.remotePort);
    const own = claimed || first.req.headers['user-agent'] === 'gpm-health';
    const drawn = orders.mode === 'mix';
    /** @type {Connection} */
    const connection = { socket, own, born: drawn ? performance.now() : 0, drawn, requests: 0, last: undefined, began: 0, weight: 0 };
    socket.on('close', () => {
      const response = unfinishedResponse(socket);
      if (connection.last === response) connection.last = undefined;
      settle(connection);
      uncounted.delete(connection);
      if (!response || own) return;
      tally.waiting.delete(response);
      if (connection.weight > 0) tally.time(isDrawn(connection), connection.began, connection.weight);
      // A client may leave a stream whenever it likes.
      const reset = ['ECONNRESET', 'EPIPE'].includes(/** @type {NodeJS.ErrnoException} */ (socket.errored)?.code ?? '');
      const left = response.headersSent && (socket.readableEnded || reset);
      count(connection, response, left ? response.statusCode : BROKEN);
    });
    connections.set(socket, connection);
    return connection;
  }

  /** @param {Connection} connection @param {Response} response */
  function tryOut(connection, response) {
    const drawn = (connection.drawn &&= connection.born >= orders.since);
    const spent = !drawn || ++connection.requests >= MIXED.requests;
    tally.waiting.set(response, { began: performance.now(), drawn });
    tally.wake();
    require('./last-response.cjs').closeAfter(response, () => {
      tally.waiting.delete(response);
      const mixed = orders.mode === 'mix' && (spent || performance.now() - connection.born >= MIXED.ms);
      return mixed || orders.mode === 'leave' || response.statusCode >= 500;
    });
  }

  subscribe('http.server.request.start', (event) => {
    const { socket, response } = /** @type {{socket: Socket, response: Response}} */ (event);
    const connection = connections.get(socket) ?? open(socket, response);
    if (connection.own) return;
    if (orders.mode) tryOut(connection, response);
    const weight = tally.sample();
    if (weight > 0) return follow(connection, response, weight);
    if (connection.last) settle(connection);
    else uncounted.add(connection);
    connection.last = response;
  });
}

/** @param {Tally} tally @param {Orders} orders @param {import('node:http2').ServerHttp2Session} session */
function countHttp2(tally, orders, session) {
  const CANCEL = 8;
  const born = performance.now();
  const client = session.socket?.remoteAddress;
  if (orders.ownPorts.size > 0 && orders.ownPorts.delete(session.socket?.remotePort)) return;
  let leaving = false;
  function leave() {
    if (!leaving) require('./goaway.cjs').goAway(session, MIXED.ms);
    leaving = true;
  }
  session.prependListener('stream', (stream, headers) => {
    const began = performance.now();
    const drawn = orders.mode === 'mix' && born >= orders.since;
    if (orders.mode) {
      tally.waiting.set(stream, { began, drawn });
      tally.wake();
    }
    if (orders.mode === 'leave' || (orders.mode === 'mix' && (!drawn || began - born >= MIXED.sessionMs))) leave();
    stream.once('close', () => {
      tally.waiting.delete(stream);
      const whole = !stream.rstCode || stream.rstCode === CANCEL;
      const status = (whole && Number(stream.sentHeaders?.[':status'])) || BROKEN;
      // A session has many failures before it can be ended, and was drawn only once.
      const counts = drawn && !(leaving && (status === BROKEN || status >= 500));
      tally.time(counts, began, 1);
      if (tally.count(counts, status)) {
        tally.name(counts, routeOf(headers[':method'], headers[':path']), status, client);
        if (orders.mode) leave();
      }
      if (orders.draining) tally.flushSoon();
    });
  });
}

/** @param {import('./channel.cjs').Channel} channel @param {import('./servers.cjs').Servers} servers */
function countRequests(channel, servers) {
  const tally = new Tally(channel);
  /** @type {Orders} */
  const orders = { mode: '', since: 0, draining: false, ownPorts: new Set() };
  channel.on('gpm:count', (message) => {
    const mode = message.trial ?? '';
    if (mode !== orders.mode) orders.since = performance.now();
    orders.mode = mode;
    tally.urgent = mode !== '' || orders.draining;
  });
  channel.on('gpm:own', (message) => {
    if (orders.ownPorts.size >= MOST_OWN_PORTS) orders.ownPorts.clear(); // Those checks sent no request to this process.
    orders.ownPorts.add(message.port);
  });
  channel.on('gpm:drain', () => (orders.draining = tally.urgent = true));
  channel.on('acknowledging', () => {
    tally.flush();
    const count = orders.draining ? require('./in-flight.cjs').inFlight(servers) : undefined;
    if (count !== undefined) channel.send({ type: 'gpm:requests', reports: [{ in_flight: count }] });
  });
  countHttp1(tally, orders);
  servers.on('session', (session) => countHttp2(tally, orders, session));
}

module.exports = { countRequests };
