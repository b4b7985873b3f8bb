import { readFileSync } from 'node:fs';

export const dynamic = 'force-dynamic'; // Each request is rendered, and its answer streamed.

export default function Page() {
  return <p>{readFileSync('index.html', 'utf8')}</p>;
}
