// Keeps the view up to date while the page is visible, and says so when it cannot.
import { ask, Refusal } from './daemon.mjs';
import { all, clock, copyOf, one } from './dom.mjs';
import { morph } from './morph.mjs';

const interval = 2000;
const patience = 8000;

let timer = 0;
let latest = 0; // the number of the last request, as an earlier one may be answered later
let heard = 0;

/** Asks for the view now, and from then on. The document gets the event `view` or `disconnected` after each. */
export async function refresh() {
  clearTimeout(timer);
  const number = ++latest;
  try {
    const html = await (await ask(`view${location.search}`, { signal: AbortSignal.timeout(patience) })).text();
    if (number === latest) show(new DOMParser().parseFromString(html, 'text/html').body);
  } catch (error) {
    if (number === latest) fail(error);
  }
  if (number === latest && !document.hidden) timer = setTimeout(refresh, interval);
}

/** @param {HTMLElement} next */
function show(next) {
  // After an update, this script may not fit the view.
  if (one('.version') && one('.version').textContent !== one('.version', next).textContent) return location.reload();
  for (const time of all('time', next)) {
    const at = time.getAttribute('datetime') ?? '';
    if (time.matches('.clock')) time.textContent = clock(at);
    time.title = new Date(at).toLocaleString();
  }
  morph(one('#view'), next);
  document.title = `${one('main').dataset.title} · gpm`;
  heard = Date.now();
  warn('');
  document.dispatchEvent(new Event('view'));
}

/** @param {unknown} error */
function fail(error) {
  document.dispatchEvent(new Event('disconnected'));
  if (error instanceof Refusal && error.status === 401) {
    one('#view').replaceChildren(copyOf('signed-out'));
    one('#commands').replaceChildren();
    document.title = 'Signed out · gpm';
    return warn('');
  }
  const cause = error instanceof Refusal ? error.message : 'gpm does not answer.';
  warn(`Disconnected: ${cause} ${heard ? `This is how things were at ${clock(heard)}. ` : ''}Trying again…`);
  document.title = 'Disconnected · gpm';
}

/** @param {string} text */
function warn(text) {
  const banner = one('#connection');
  if (banner.textContent !== text) banner.textContent = text; // A screen reader reads each change.
  banner.hidden = !text;
  document.body.classList.toggle('disconnected', !banner.hidden);
  for (const button of all('[data-verb]')) button.toggleAttribute('disabled', !banner.hidden);
}

document.addEventListener('visibilitychange', () => document.hidden || refresh());
