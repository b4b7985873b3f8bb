const js = require('@eslint/js');
const globals = require('globals');

const page = 'daemon/internal/web/assets/*.mjs';

module.exports = [
  { ignores: ['cmd/internal/ecosystem/testdata/'] }, // files as PM2's users write them, faults included
  js.configs.recommended,
  { ignores: [page], languageOptions: { sourceType: 'commonjs', globals: globals.node } },
  { files: [page], languageOptions: { globals: globals.browser } },
  { files: ['**/*.mjs'], languageOptions: { sourceType: 'module' } },
];
