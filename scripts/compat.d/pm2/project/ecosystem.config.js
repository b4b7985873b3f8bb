module.exports = {
  apps: [
    {
      name: 'api',
      script: 'app.js',
      args: '--port 3000',
      env: { NODE_ENV: 'development', T_LEVEL: 1 },
      env_production: { NODE_ENV: 'production' },
    },
    { name: 'worker', script: './dist/main.js', instances: 2, exec_mode: 'cluster', env_production: { T_QUEUE: 'a' } },
  ],
};
