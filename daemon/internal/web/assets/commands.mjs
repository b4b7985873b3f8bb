// The buttons. Each asks for confirmation, and then shows its command's progress in a card.
import { app, ask, batches, Refusal } from './daemon.mjs';
import { all, copyOf, element, on, one } from './dom.mjs';
import { refresh } from './view.mjs';

/** @type {HTMLDialogElement} */
const dialog = one('#question');
/** @type {HTMLInputElement} */
const count = one('[name=count]', dialog);

on('click', '[data-verb]', (button) => {
  // Copy the button's data now, as the next view may change the button.
  const { verb = '', revision, ask: question = '', explain = '', count: now, harm } = button.dataset;
  const label = button.textContent;
  one('h2', dialog).textContent = question;
  one('p', dialog).textContent = explain;
  count.disabled = !now;
  one('label', dialog).hidden = !now;
  count.value = now ?? '';
  Object.assign(one('#confirm'), { textContent: label, className: harm === undefined ? 'primary' : 'harmful' });
  one('form', dialog).onsubmit = () => {
    const form = new URLSearchParams({ app, verb, count: count.value });
    if (revision) form.set('revision', revision);
    run(now ? `${label} to ${count.value}` : label, form);
  };
  dialog.showModal(); // The focus goes to the count, or else to Cancel.
  count.select();
});

on('click', '#cancel', () => dialog.close());
on('click', '.command button', (button) => button.closest('.command')?.remove());

/**
 * @param {string} title
 * @param {URLSearchParams} form
 */
async function run(title, form) {
  for (const earlier of all('.command:not(.busy)')) earlier.remove();
  const card = one('#commands').appendChild(copyOf('command'));
  one('h2', card).textContent = title;
  const steps = one('ol', card);
  /** @type {(text: string, kind: string) => void} */
  const addStep = (text, kind) => {
    steps.append(element('li', kind, text));
    // A failure's output may be long, and its cause comes first.
    steps.scrollTop = steps.querySelector('.error') ? one('.error', steps).offsetTop : steps.scrollHeight;
  };
  let outcome = 'unknown';
  try {
    const response = await ask('do', { method: 'POST', body: form });
    refresh();
    for await (const batch of batches(response)) {
      for (const step of batch) {
        if (step.text) addStep(step.text, step.kind ?? '');
        outcome = step.outcome ?? outcome;
      }
    }
  } catch (error) {
    if (error instanceof Refusal) {
      outcome = 'failed';
      addStep(error.message, 'error');
    }
  }
  if (outcome === 'unknown') {
    addStep('The connection was lost. The command may go on; History has its outcome.', 'warning');
  }
  card.className = `command ${{ done: 'good', failed: 'bad' }[outcome] ?? 'warn'}`;
  one('.state', card).textContent = outcome;
  refresh();
}
