// Logs where the event loop is blocked, and for how long. A timer keeps moving a deadline,
// and when the deadline passes, the thread in blocked-watch.cjs interrupts this thread, which logs its own stack.
'use strict';

const { writeSync } = require('node:fs');
const { setImmediate, setInterval } = require('node:timers');

/** After a blockage has been logged, further blockages are only counted for this long. */
const QUIET_MS = 10_000;
const MOST_FRAMES = 30;
const HOOK = 'gpm.logStack';
/** The launchers in launcher.go that are Node programs. */
const NAMES = 'npm|npx|yarn|pnpm|corepack|tsx|cross-env|dotenv|dotenv-cli|dotenvx|env-cmd|nodemon|ts-node-dev|babel-node|' +
  'concurrently|npm-run-all|run-p|run-s';
const LAUNCHER = new RegExp(`/(${NAMES})$|/node_modules/(${NAMES})/|/(yarn|pnpm)(-[\\d.]+)?\\.c?js$`);

const clock = process.hrtime.bigint;
/** @returns {number} milliseconds, the same in every thread */
const now = () => Number(clock() / 1_000_000n);

/** @param {string} text */
function log(text) {
  try {
    writeSync(2, `gpm: ${text}\n`); // process.stderr may be what has been interrupted.
  } catch {
    // The app has closed its log.
  }
}

/** @returns {string[]} the frames that were interrupted. Reading them runs none of the app's code. */
function interruptedFrames() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Reflect.set(Error, 'stackTraceLimit', MOST_FRAMES + 3);
  Reflect.set(Error, 'prepareStackTrace', undefined);
  try {
    return String(new Error().stack).split('\n').slice(4); // Skips the message and gpm's own three frames.
  } finally {
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
    Reflect.set(Error, 'prepareStackTrace', prepareStackTrace);
  }
}

/** @param {number} limitMs @param {import('./channel.cjs').Channel} channel */
function watch(limitMs, channel) {
  const stepMs = Math.ceil(Math.min(Math.max(limitMs / 4, 5), 250));
  /** The deadline, or 0 for none, and the last deadline for which the stack has been logged. */
  const shared = new BigInt64Array(new SharedArrayBuffer(16));
  const subject = `the event loop of pid ${process.pid}`;
  let due = 0;
  let quietUntil = 0;
  let unlogged = 0;
  let excused = false;

  function moveDeadline() {
    due = now() + stepMs;
    Atomics.store(shared, 0, BigInt(excused ? 0 : Math.max(due + limitMs, quietUntil)));
  }

  function tick() {
    const lateMs = excused ? 0 : now() - due;
    if (lateMs >= limitMs && now() < quietUntil) {
      unlogged++;
    } else if (lateMs >= limitMs) {
      log(`${subject} was blocked for about ${lateMs + (stepMs >> 1)}ms`);
      quietUntil = now() + QUIET_MS;
    }
    if (unlogged > 0 && now() >= quietUntil) {
      log(`${subject} was blocked ${unlogged} more ${unlogged > 1 ? 'times' : 'time'}`);
      unlogged = 0;
    }
    moveDeadline();
  }

  /** @param {bigint} missed */
  function logStack(missed) {
    if (Atomics.load(shared, 0) !== missed) return; // The loop has turned since.
    Atomics.store(shared, 1, missed);
    const frames = interruptedFrames();
    if (frames.length > 0) log(`${subject} has been blocked for ${now() - due}ms\n${frames.join('\n')}`);
  }

  Object.defineProperty(process, Symbol.for(HOOK), { value: logStack });
  // With its own options and variables, the thread loads neither this preload nor the app's.
  const options = { execArgv: [], env: {}, stdout: true, stderr: true, workerData: { shared, limitMs, subject, hook: HOOK } };
  new (require('node:worker_threads').Worker)(require.resolve('./blocked-watch.cjs'), options).on('error', giveUp).unref();
  channel.on('blocking', (/** @type {boolean} */ begins) => {
    excused = begins;
    moveDeadline();
  });
  moveDeadline();
  setInterval(tick, stepMs).unref();
}

/** @param {unknown} error */
const giveUp = (error) => log(`log_blocked_loop logs no stack for pid ${process.pid}: ${error}`);

/** @param {number} limitMs @param {import('./channel.cjs').Channel} channel */
function logBlockedLoop(limitMs, channel) {
  if (!(limitMs > 0) || LAUNCHER.test(process.argv[1] ?? '')) return;
  // Loading the app is no blockage, and a script that ends once it has loaded needs no thread.
  setImmediate(() => {
    try {
      watch(limitMs, channel);
    } catch (error) {
      giveUp(error);
    }
  }).unref();
}

module.exports = { logBlockedLoop, log, now };
