import { expect, test } from 'vitest';
import { Client } from '../../../src/kube/client.js';
import { Requester } from '../../../src/kube/http/requester.js';
import { KNOWN } from '../../../src/kube/resources.js';
import { scopeToNamespace } from '../../../src/operator/namespace-scope.js';

function confinedClient() {
  const sent: string[] = [];
  const note = (path: string) => Promise.reject(new Error(`sent as number ${sent.push(path)}`));
  const transport = { logIn: async () => {}, send: ({ path }) => note(path), openSocket: note };
  const link = new Requester(scopeToNamespace(transport, 'shop'), { onWarning() {} });
  return { sent, client: new Client(link, { signal: new AbortController().signal, retryTimeout: 0 }) };
}

test.for([
  '/api/v1/namespaces/shop/secrets/cache',
  '/apis/apps/v1/namespaces/shop/statefulsets',
  '/apis/rollwright.dev/v1alpha1/namespaces/shop/upgrades/cache/status',
])('%s is within the namespace', async (path) => {
  const { client, sent } = confinedClient();
  await expect(client.request({ path, query: { labelSelector: 'a/b=..' } })).rejects.toThrow('sent');
  expect(sent).toEqual([`${path}?labelSelector=a%2Fb%3D..`]);
});

test.for([
  '/api/v1/namespaces/bank/secrets/cache',
  '/api/v1/namespaces/shop-2/secrets',
  '/api/v1/secrets',
  '/api/v1/namespaces/shop',
  '/api/v1/nodes/one/proxy/api/v1/namespaces/shop/pods',
  '/api/v1/namespaces/shop/../bank/secrets',
  '/api/v1/namespaces/shop/secrets/%2e%2e/%2e%2e/bank/secrets',
  '/api/v1/namespaces/shop/secrets/',
])('%s is refused by every verb, and never sent', async (path) => {
  const { client, sent } = confinedClient();
  const refusal = { code: 403, message: `an Upgrade in the namespace shop may not reach ${path}` };
  await expect(client.request({ method: 'PATCH', path })).rejects.toMatchObject(refusal);
  await expect(client.with({ retryTimeout: 1 }).text({ path })).rejects.toMatchObject(refusal);
  await expect(client.openSocket({ path }, '')).rejects.toMatchObject(refusal);
  expect(sent).toEqual([]);
});

test('neither a watch of all namespaces nor a name with a path in it gets out', async () => {
  const { client, sent } = confinedClient();
  await expect(client.watch({ resource: KNOWN.Pod }, '', () => {})).rejects.toThrow('may not reach');
  for (const name of ['..', '../../bank/secrets/cache']) {
    await expect(client.get({ resource: KNOWN.Secret, namespace: 'shop', name })).rejects.toThrow('may not reach');
  }
  expect(sent).toEqual([]);
});
