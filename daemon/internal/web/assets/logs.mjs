// Follows an app's log while the page is visible. After a break, it resumes from the last line received.
import { app, ask, batches, Refusal } from './daemon.mjs';
import { clock, element, on, one } from './dom.mjs';

/** @typedef {{time: string, instance: number, stream: string, text: string}} Line */

const mostLines = 1000;
const typingPause = 250;
const drawingPause = 100;
// eslint-disable-next-line no-control-regex
const terminalCodes = /\x1b\[[0-9;?]*[a-zA-Z]/g;

/** @type {AbortController | undefined} */
let following;
/** @type {Line[]} Lines not yet drawn. They wait while the user has scrolled up. */
let waiting = [];
let after = '';
let drawing = 0;
let typing = 0;

/** @param {string} selector */
const valueOf = (selector) => /** @type {HTMLInputElement} */ (one(selector)).value;

async function follow() {
  const box = one('#lines');
  if (following || !box || document.hidden) return;
  if (!box.hasChildNodes()) {
    after = '';
    waiting = [];
  }
  const own = new AbortController();
  following = own;
  const filter = valueOf('#filter');
  const stream = valueOf('#stream');
  const state = one('#log-state');
  try {
    const response = await ask(`logs?${new URLSearchParams({ app, filter, stream, after })}`, { signal: own.signal });
    state.textContent = filter || stream ? 'No line of the last day matches.' : 'Nothing has been logged yet.';
    state.hidden = box.hasChildNodes();
    for await (const lines of batches(response)) take(lines);
  } catch (error) {
    if (error instanceof Refusal) {
      state.textContent = error.message;
      state.hidden = false;
    }
  }
  if (following === own) following = undefined; // The next view starts to follow again.
}

function unfollow() {
  following?.abort();
  following = undefined;
}

/** @param {Line[]} lines */
function take(lines) {
  after = lines.findLast((line) => line.stream !== 'notice')?.time ?? after;
  waiting = waiting.concat(lines).slice(-mostLines);
  drawing ||= setTimeout(draw, drawingPause);
}

/** Draws the waiting lines, unless the user has scrolled up. */
function draw() {
  drawing = 0;
  const box = one('#lines');
  if (!box) return;
  const reading = box.scrollHeight - box.scrollTop - box.clientHeight > 20;
  one('#follow').hidden = !reading;
  if (reading || waiting.length === 0) return;
  box.append(...waiting.splice(0).map((line) => element('div', line.stream,
    element('time', '', clock(line.time)),
    element('span', 'index', line.instance < 0 ? '' : `#${line.instance}`),
    element('span', 'text', line.text.replace(terminalCodes, '')))));
  for (let extra = box.childElementCount - mostLines; extra > 0; extra--) box.firstChild?.remove();
  one('#log-state').hidden = true;
  box.scrollTop = box.scrollHeight;
}

on('input', '#logs', () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    unfollow();
    one('#lines').replaceChildren();
    follow();
  }, typingPause);
});

on('click', '#follow', () => {
  one('#lines').scrollTop = one('#lines').scrollHeight;
  one('#lines').focus();
});

document.addEventListener('scroll', (event) => {
  if (event.target === one('#lines')) take([]);
}, true);
document.addEventListener('view', () => one('#lines') ? follow() : unfollow());
// A browser allows six connections to a host for all its tabs, so a hidden tab gives up its stream.
document.addEventListener('visibilitychange', unfollow);
// A connection that the network has lost would otherwise stay silent for ever.
document.addEventListener('disconnected', unfollow);
