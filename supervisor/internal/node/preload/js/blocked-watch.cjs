// The thread that waits for the main thread to miss its deadline. See blocked.cjs.
'use strict';

const { Session } = require('node:inspector');
const { workerData } = require('node:worker_threads');
const { log, now } = require('./blocked.cjs');

/** Running JavaScript takes an interrupt well within this time. */
const NATIVE_MS = 1000;

/** @type {{shared: BigInt64Array, limitMs: number, subject: string, hook: string}} */
const { shared, limitMs, subject, hook } = workerData;

/**
 * Unlike the debugger's pause, this stops nothing, and an attached debugger sees nothing of it.
 * The session waits for no answer, as Node would not exit while a session is open.
 * @param {bigint} missed
 */
function interrupt(missed) {
  const session = new Session();
  session.connectToMainThread();
  session.post('Runtime.evaluate', { expression: `process[Symbol.for('${hook}')](${missed}n)`, silent: true });
  session.disconnect();
}

/** @type {bigint | undefined} */
let handled;

function look() {
  const deadline = Atomics.load(shared, 0);
  const leftMs = deadline && deadline !== handled ? Number(deadline) - now() : limitMs;
  setTimeout(look, Math.min(leftMs > 0 ? leftMs : limitMs, 60_000));
  if (leftMs > 0) return;
  handled = deadline;
  interrupt(deadline);
  setTimeout(() => {
    if (Atomics.load(shared, 0) !== deadline || Atomics.load(shared, 1) === deadline) return;
    log(`${subject} is blocked outside JavaScript, as in execSync or JSON.parse; the stack is known only after that`);
  }, NATIVE_MS);
}

look();
