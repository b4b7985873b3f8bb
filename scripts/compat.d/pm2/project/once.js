require('node:fs').writeFileSync('done', 'once');
process.exit(0);
