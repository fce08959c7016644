import { expect, test } from 'vitest';
import { HTTP_ROUTE } from '../../../src/deploy/canary/traffic/gateway-api.js';
import { splitOf } from '../../../src/deploy/canary/traffic/routers.js';

const route = (...rules: object[]) => ({ metadata: { name: 'web', namespace: 'shop' }, spec: { rules } });
const [web, api] = [splitOf('web'), splitOf('api')];
const ORIGINAL = route(
  { matches: [{ path: { value: '/a' } }], backendRefs: [{ name: 'web', weight: 3 }, { name: 'api' }] },
  { matches: [{ path: { value: '/b' } }], backendRefs: [{ name: 'web' }, { name: 'api', weight: 7 }] },
  { filters: [{ type: 'RequestRedirect' }] },
);

test('a divided route is joined to what it was, weights included', () => {
  const divided = HTTP_ROUTE.withWeight(ORIGINAL, [web], 10);
  expect(divided.spec.rules[0].backendRefs.map(({ weight }) => weight)).toEqual([270, 30, 100]);
  expect(HTTP_ROUTE.joined(divided, [web], ORIGINAL)).toEqual(ORIGINAL);
});

test('a rule and a filter that someone adds meanwhile stay', () => {
  const edit = ({ spec: { rules } }) =>
    route({ backendRefs: [{ name: 'new' }] }, { ...rules[0], filters: [{ type: 'ExtensionRef' }] }, ...rules.slice(1));
  expect(HTTP_ROUTE.joined(edit(HTTP_ROUTE.withWeight(ORIGINAL, [web], 50)), [web], ORIGINAL)).toEqual(edit(ORIGINAL));
});

test("another release's split keeps its share", () => {
  const both = HTTP_ROUTE.withWeight(HTTP_ROUTE.withWeight(ORIGINAL, [web], 10), [api], 50);
  expect(HTTP_ROUTE.joined(both, [web], ORIGINAL).spec.rules[0].backendRefs).toEqual([
    { name: 'web', weight: 30_000 },
    { name: api.stable, weight: 5000 },
    { name: api.canary, weight: 5000 },
  ]);
});
