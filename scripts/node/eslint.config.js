const js = require('@eslint/js');
const globals = require('globals');

module.exports = [
  { ignores: ['cmd/internal/ecosystem/testdata/'] }, // files as PM2's users write them, faults included
  js.configs.recommended,
  { languageOptions: { sourceType: 'commonjs', globals: globals.node } },
  { files: ['**/*.mjs'], languageOptions: { sourceType: 'module' } },
];
