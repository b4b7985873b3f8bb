// Starts the page, and filters the overview.
import './charts.mjs';
import './commands.mjs';
import './logs.mjs';
import { all, on, one } from './dom.mjs';
import { refresh } from './view.mjs';

function filterApps() {
  const rows = all('.apps tbody tr');
  if (rows.length === 0) return;
  const wanted = /** @type {HTMLInputElement} */ (one('#filter')).value.toLowerCase();
  for (const row of rows) row.hidden = !row.dataset.key?.toLowerCase().includes(wanted);
  one('#unmatched').hidden = rows.some((row) => !row.hidden);
}

on('input', '#filter', filterApps);
document.addEventListener('view', filterApps);

on('keydown', 'body', (_, event) => {
  if (event.key !== '/' || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  one('#filter')?.focus();
});

refresh();
