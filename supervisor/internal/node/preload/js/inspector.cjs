// Gives instance N its inspector on the requested port + N, as soon as its predecessor has let go of that port.
// NODE_OPTIONS reaches launchers and helpers too, so they give way to the process that serves.
'use strict';

const net = require('node:net');

const POLL_MS = 200;
/** A process that may not be the app takes the port only after it has been free for this many polls. */
const POLLS_TO_GIVE_WAY = 5;

/** @param {string[]} options Node's options; a later one overrides an earlier one */
function parse(options) {
  const asked = { opens: false, waits: false, host: '127.0.0.1', anyPort: false };
  options.forEach((option, i) => {
    const [, name, value] = /^--(inspect|inspect-brk|inspect-wait|inspect-port|debug-port)(?:=(.*))?$/.exec(option) ?? [];
    if (option === '--no-inspect') asked.opens = false;
    if (!name) return;
    const onlyAddress = name.endsWith('-port');
    asked.opens ||= !onlyAddress;
    asked.waits ||= !onlyAddress && name !== 'inspect';
    const address = value ?? (onlyAddress ? options[i + 1] : '');
    const [, host, port] = /^\[?(.*?)\]?(?:(?:^|:)(\d+))?$/.exec(address) ?? [];
    if (host) asked.host = host;
    if (port) asked.anyPort = Number(port) === 0;
  });
  return asked;
}

/**
 * Tests whether a port is free by connecting to it, as inspector.open() prints each failure.
 * @param {number} port @param {string} host @returns {Promise<boolean>}
 */
function isFree(port, host) {
  return new Promise((resolve) => {
    const probe = net.connect(port, host).unref();
    probe.on('connect', () => probe.destroy());
    probe.on('error', (/** @type {NodeJS.ErrnoException} */ error) => resolve(error.code === 'ECONNREFUSED'));
    probe.on('close', () => resolve(false));
  });
}

/** A process counts as a launcher while it has a child that writes to the same output. @param {(change: number) => void} count */
function watchLaunches(count) {
  require('node:diagnostics_channel').subscribe('child_process', (event) => {
    const child = /** @type {{process: import('node:child_process').ChildProcess}} */ (event).process;
    child.once('spawn', () => {
      if (child.stdout) return;
      count(1);
      child.once('exit', () => count(-1));
    });
  });
}

/** @param {import('./servers.cjs').Servers} servers */
function placeInspector(servers) {
  const inherited = (process.env.NODE_OPTIONS ?? '').replaceAll('"', '').split(/\s+/);
  const asked = parse([...inherited, ...process.execArgv]);
  const port = process.debugPort + Number(process.env.GPM_INSTANCE ?? 0);
  const allowed = process.features.inspector && (process.permission?.has('inspector') ?? true);
  if (!asked.opens || asked.anyPort || !allowed || port > 65535) return;

  const inspector = require('node:inspector');
  if (asked.waits && inspector.url()) return; // Node has waited for a debugger, which is attached.
  const askedItself = parse(process.execArgv).opens;
  if (port !== process.debugPort || !askedItself) inspector.close();

  let isApp = askedItself && !process.send;
  let launches = 0;
  let freePolls = 0;
  const timer = setTimeout(poll, 0).unref();

  async function poll() {
    if (inspector.url()) return;
    freePolls = (await isFree(port, asked.host)) ? freePolls + 1 : 0;
    const mayTake = isApp ? freePolls > 0 : freePolls > POLLS_TO_GIVE_WAY && launches === 0;
    if (mayTake && !inspector.url()) inspector.open(port);
    setTimeout(poll, POLL_MS).unref();
  }

  servers.on('listening', (server) => (isApp ||= typeof server.address() === 'object'));
  watchLaunches((change) => {
    launches += change;
    if (isApp || launches === 0 || !inspector.url()) return;
    inspector.close();
    timer.refresh();
  });
}

module.exports = { placeInspector };
