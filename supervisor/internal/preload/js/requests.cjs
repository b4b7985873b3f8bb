// Counts the requests that the process answers, and tells gpm in batches. No timer runs while there are none.
// During a trial it also ends connections early, so that their clients are drawn between old and new again.
'use strict';

const { subscribe } = require('node:diagnostics_channel');
const { setImmediate, setInterval, clearInterval } = require('node:timers');
const { performance } = require('node:perf_hooks');

/** @typedef {import('node:http').ServerResponse & {[BEGAN]?: number}} Response */
/** @typedef {import('node:net').Socket & {[CONNECTION]?: Connection}} Socket */
/** @typedef {{own: boolean, born: number, drawn: boolean, requests: number, response?: Response}} Connection */
/** @typedef {{route: string, status: number, client?: string, count: number}} Failure */
/** @typedef {{classes: number[], durations: number[], sum_ms: number, failures: Failure[], overdue: number}} Counts */

const BEGAN = Symbol('gpm began');
const CONNECTION = Symbol('gpm connection');
const BROKEN = 0;
const TICK_MS = 25;
const REPORT_MS = 250;
const OVERDUE_MS = 3000;
const MOST_FAILURES = 16;
const MOST_OWN_PORTS = 256;
/** While old and new are mixed, a connection ends after so many requests or milliseconds. */
const MIXED = { requests: 16, ms: 200, sessionMs: 500 };

/** @param {number} ms @returns {number} as in counts.go */
const bucketOf = (ms) => Math.min(Math.max(Math.floor(4 * Math.log2(ms * 16)), 0), 95);

/** @param {unknown} method @param {unknown} url @returns {string} without the query, which may hold secrets */
const routeOf = (method, url) => `${method} ${String(url).split('?', 1)[0].slice(0, 100)}`;

class Tally {
  /** @type {(Counts | undefined)[]} of the requests that were not drawn, and of those that were */
  #counts = [];
  /** @type {Map<object, {began: number, drawn: boolean}>} those that have no answer yet, during a trial */
  waiting = new Map();
  /** Whether gpm is waiting for each report. */
  urgent = false;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  #flushing = false;
  #idle = true;
  #loop = { ticked: 0, reported: 0, delay: 0, use: performance.eventLoopUtilization() };

  /** @param {import('./channel.cjs').Channel} channel */
  constructor(channel) {
    this.channel = channel;
  }

  /** @param {boolean} drawn */
  #of(drawn) {
    this.wake();
    return (this.#counts[+drawn] ??= { classes: [0, 0, 0, 0, 0, 0], durations: [], sum_ms: 0, failures: [], overdue: 0 });
  }

  /** @param {boolean} drawn @param {number} status @param {number} began @returns {boolean} whether it has failed */
  count(drawn, status, began) {
    const counts = this.#of(drawn);
    const ms = performance.now() - began;
    const bucket = bucketOf(ms);
    counts.classes[Math.min(Math.floor(status / 100), 5)]++;
    counts.durations[bucket] = (counts.durations[bucket] ?? 0) + 1;
    counts.sum_ms += ms;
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
    if (this.#idle && this.waiting.size === 0) return void (this.#timer = void clearInterval(this.#timer));
    this.flush({ use: performance.eventLoopUtilization(loop.use).utilization, delay_ms: loop.delay });
    this.#loop = { ticked: now, reported: now, delay: 0, use: performance.eventLoopUtilization() };
    this.#idle = true;
  }

  flushSoon() {
    if (this.#flushing) return;
    this.#flushing = true;
    setImmediate(() => this.flush()).unref();
  }

  /** @param {{use: number, delay_ms: number}} [loop] */
  flush(loop) {
    const reports = this.#counts.flatMap((counts, drawn) => (
      counts ? [{ ...counts, durations: { ...counts.durations }, drawn: drawn === 1 }] : []
    ));
    this.#counts = [];
    this.#flushing = false;
    if (loop || reports.length > 0) this.channel.send({ type: 'gpm:requests', reports: [...reports, { loop }] });
  }
}

/**
 * What gpm has asked for. The mode is 'watch', 'mix' or 'leave' during a trial, and ownPorts are those of its checks.
 * @typedef {{mode: string, since: number, draining: boolean, ownPorts: Set<number | undefined>}} Orders
 */

/** @param {Tally} tally @param {Orders} orders */
function countHttp1(tally, orders) {
  /** @param {Socket} socket @param {Connection} connection @param {Response} response @param {number} status */
  function end(socket, connection, response, status) {
    const began = response[BEGAN];
    if (!began) return;
    response[BEGAN] = 0;
    connection.response = undefined;
    if (tally.waiting.size > 0) tally.waiting.delete(response);
    const drawn = connection.drawn && orders.mode === 'mix';
    if (tally.count(drawn, status, began)) {
      const request = /** @type {typeof response.req & {originalUrl?: string}} */ (response.req);
      tally.name(drawn, routeOf(request.method, request.originalUrl ?? request.url), status, socket.remoteAddress);
    }
    if (orders.draining) tally.flushSoon();
  }

  /** @param {Socket} socket @param {number} now @returns {Connection} */
  function open(socket, now) {
    const own = orders.ownPorts.size > 0 && orders.ownPorts.delete(socket.remotePort);
    /** @type {Connection} */
    const connection = { own, born: now, drawn: orders.mode === 'mix', requests: 0, response: undefined };
    socket.once('close', () => {
      const { response } = connection;
      // A client may leave a stream whenever it likes.
      const reset = ['ECONNRESET', 'EPIPE'].includes(/** @type {NodeJS.ErrnoException} */ (socket.errored)?.code ?? '');
      const left = response?.headersSent && (socket.readableEnded || reset);
      if (response) end(socket, connection, response, left ? response.statusCode : BROKEN);
    });
    return (socket[CONNECTION] = connection);
  }

  /** @param {Connection} connection @param {Response} response @param {number} now */
  function tryOut(connection, response, now) {
    const drawn = (connection.drawn &&= connection.born >= orders.since);
    const spent = !drawn || ++connection.requests >= MIXED.requests;
    tally.waiting.set(response, { began: now, drawn });
    tally.wake();
    require('./last-response.cjs').closeAfter(response, () => {
      tally.waiting.delete(response);
      const mixed = orders.mode === 'mix' && (spent || performance.now() - connection.born >= MIXED.ms);
      return mixed || orders.mode === 'leave' || response.statusCode >= 500;
    });
  }

  subscribe('http.server.request.start', (event) => {
    const { socket, response } = /** @type {{socket: Socket, response: Response}} */ (event);
    const now = performance.now();
    const connection = socket[CONNECTION] ?? open(socket, now);
    if (connection.own || response.req.headers['user-agent'] === 'gpm-health') return;
    response[BEGAN] = now;
    connection.response = response;
    if (orders.mode) tryOut(connection, response, now);
  });
  subscribe('http.server.response.finish', (event) => {
    const { socket, response } = /** @type {{socket: Socket, response: Response}} */ (event);
    const connection = socket[CONNECTION];
    if (connection) end(socket, connection, response, response.statusCode);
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
      if (tally.count(counts, status, began)) {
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
    tally.urgent = mode !== '';
  });
  channel.on('gpm:own', (message) => {
    if (orders.ownPorts.size >= MOST_OWN_PORTS) orders.ownPorts.clear(); // Those checks sent no request to this process.
    orders.ownPorts.add(message.port);
  });
  channel.on('gpm:drain', () => (orders.draining = true));
  channel.on('acknowledging', () => tally.flush());
  countHttp1(tally, orders);
  servers.on('session', (session) => countHttp2(tally, orders, session));
}

module.exports = { countRequests };
