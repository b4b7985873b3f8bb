module.exports = { apps: [{ name: 'inner', cwd: 'dist', script: 'main.js', namespace: 'team', max_restarts: '10' }] };
