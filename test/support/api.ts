import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import type { Sandbox } from '../../sandbox/index.js';

export type Api = ReturnType<typeof connectAsAdmin>;

/** The tests' own client: what they observe must not pass through the code that they judge. */
export function connectAsAdmin(sandbox: Sandbox) {
  const { token } = JSON.parse(readFileSync(sandbox.kubeconfig, 'utf8')).users[0].user;
  const agent = new Agent({ keepAlive: true, ca: readFileSync(sandbox.ca.cert) });

  return {
    close: () => agent.destroy(),

    /** PATCH is a merge patch. GET and DELETE of a missing object give `undefined`. */
    async request(method: string, path: string, body?: object) {
      const payload = body ? JSON.stringify(body) : '';
      const headers = {
        authorization: `Bearer ${token}`,
        'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
        'content-length': Buffer.byteLength(payload),
      };
      const [response] = await once(
        request(sandbox.server + path, { method, agent, headers }).end(payload),
        'response',
      );
      const answer = await text(response);
      if (response.statusCode === 404 && ['GET', 'DELETE'].includes(method)) return undefined;
      if (response.statusCode >= 300) throw new Error(`${method} ${path} gave ${response.statusCode}: ${answer}`);
      return response.headers['content-type']?.includes('json') ? JSON.parse(answer) : answer;
    },
  };
}
