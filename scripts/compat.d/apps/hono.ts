import { serve } from '@hono/node-server';
import { Hono } from 'hono';

const app: Hono = new Hono().all('/', (context) => context.text('__RELEASE__'));
serve({ fetch: app.fetch, hostname: '127.0.0.1', port: Number(process.env.PORT) });
