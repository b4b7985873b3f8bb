require('node:fs').writeFileSync('done', 'once');
