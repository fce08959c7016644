import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { InvalidError } from '../../../src/kube/errors.js';
import { InputLimits } from '../../../src/manifests/limits.js';
import { parseManifests } from '../../../src/manifests/parse.js';
import { configMap, HEAD, SAVED, VALUES } from './samples.js';

const parse = (content) => [...parseManifests(Buffer.from(content), (line) => `f:${line}`, new InputLimits())];
const objects = (content) => parse(content).map(({ object }) => object);
const json = (x) => `{"apiVersion":"v1","kind":"Sample",\n"metadata":{"name":"a"},\n"x":${x}}`;
const pod = (image) => `${HEAD}spec:\n  containers:\n  - name: main\n    image: ${image}\n`;

function refusalOf(content) {
  try {
    parse(content);
  } catch (error) {
    if (error instanceof InvalidError) return error.message;
    throw error;
  }
  return 'accepted';
}

it('names a hook after its generateName', () => {
  const hook =
    'apiVersion: batch/v1\nkind: Job\nmetadata:\n  generateName: migrate-\n  annotations: {argocd.argoproj.io/hook: PreSync}\n';
  expect(objects(hook)[0].metadata.name).toBe('migrate');
});

describe('files as people write them', () => {
  it.each(SAVED.forms)('reads $name', ({ bytes }) => expect(objects(bytes)).toEqual(SAVED.objects));

  it.each(VALUES)('resolves %j as kubectl does', (yaml, value) => {
    expect(objects(`${HEAD}x: ${yaml}`)[0].x).toEqual(value);
  });

  it('flattens nested and empty Lists, with the line of each item', () => {
    const item = '{apiVersion: v1, kind: Pod, metadata: {name: a}}';
    const text = `kind: List\nitems:\n- kind: List\n- kind: List\n  items:\n  - ${item}\n- ${item}\n`;
    expect(parse(text).map(({ source }) => source)).toEqual(['f:6', 'f:7']);
  });

  it('keeps an object that only looks like a List', () => {
    expect(objects(`${HEAD}items: [1]\n---\n${HEAD.replace('Sample', 'AllowList')}`)).toHaveLength(2);
  });

  it('drops what the server set on a saved object', () => {
    const saved = `${configMap('a')}  uid: u\n  resourceVersion: "1"\n  creationTimestamp: null\n  generation: 2
  managedFields: []\n  annotations: {deployment.kubernetes.io/revision: "2", own: kept}\nstatus: {}`;
    expect(objects(saved)).toEqual([
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a', annotations: { own: 'kept' } } },
    ]);
  });

  it.each([`${HEAD}x: {__proto__: {a: 1}}`, `${HEAD}x: {<<: &a {__proto__: {a: 1}}}`, json('{"__proto__":{"a":1}}')])(
    'keeps __proto__ as a plain key in %j',
    (text) => {
      const [{ x }] = objects(text);
      expect(JSON.stringify(x)).toBe('{"__proto__":{"a":1}}');
      expect(x.a).toBeUndefined();
    },
  );

  it('gives each alias its own copy', () => {
    const [{ x }] = objects(`${HEAD}x: [&a {k: 1}, *a]`);
    expect(x[0]).not.toBe(x[1]);
  });

  it("accepts the int64 bounds of a CRD's schema", () => {
    expect(objects(`${HEAD}openAPIV3Schema: {maximum: 9223372036854775807}`)[0].openAPIV3Schema.maximum).toBe(2 ** 63);
  });
});

describe('refusals', () => {
  const bomb = Array.from({ length: 30 }, (_, i) => `a${i + 1}: &a${i + 1} [${Array(9).fill(`*a${i}`)}]\n`).join('');
  const nested = (depth, inner = '') => '['.repeat(depth) + inner + ']'.repeat(depth);

  it.each([
    ['a tab', `${HEAD}data:\n  a: b\n\tc: hunter2\n`, /^f:6: .*tab/],
    ['a repeated key', `${configMap('a')}---\n${HEAD}x: 1\nx: hunter2`, /^f:10: the key "x" is repeated.*line 9/],
    ['keys that resolve to the same', `${HEAD}x: {yes: 1, "true": 2}`, /^f:4: .*repeated/],
    ['a repeated key among Secret values', `${HEAD}stringData: {hunter2, hunter2}`, /^f:4: this key is repeated/],
    ['a repeated key in JSON', json('{"a":1,\n"a":2}'), /^f:4: .*repeated/],
    ['a Markdown fence', `~~~yaml\n${HEAD}~~~`, /^f:1: .*Markdown/],
    ['a no-break space', HEAD.replace(' ', '\u00a0'), /^f:1: .*no-break space/],
    ['a comment in JSON', `// note\n${JSON.stringify(SAVED.objects[0], null, 2)}`, /^f:1: .*comments start/],
    ['an open quote', `${HEAD}a: "hunter2\nb: c\nd: "e"\n`, /^f:4: .*quote/],
    ['a bad escape', `${HEAD}a: "\\hunter2"`, /^f:4: .*escape/],
    ['a value read as an alias', `${HEAD}a: *hunter2`, /^f:4: .*no anchor/],
    ['a value read as a block', `${HEAD}a: |hunter2`, /^f:4: not valid/],
    ['a value against its tag', `${HEAD}a: !!int hunter2`, /^f:4: .*tag/],
    ['an alias in its own anchor', `${HEAD}a: &a [*a]`, /^f:4: .*own anchor/],
    ['a null key', `${HEAD}~: 1`, /^f:4: a key cannot/],
    ['a control character', `${HEAD}a: hunter2\x1b`, /^f:4: .*control/],
    ['a Latin-1 value', Buffer.from(`${HEAD}a: caf\xe9`, 'latin1'), /^f:4: .*UTF-8/],
    ['text after a separator', `${HEAD}-----hunter2\n`, /^f:4: only a comment/],
    ['a document that kubectl would drop', `${HEAD}...\n${HEAD}`, /^f:5: .*"---"/],
    ['a huge integer', `${HEAD}a: 9007199254740993`, /^f:4: .*2\^53/],
    ['a huge integer in JSON', json('9007199254740993'), /^f:3: .*2\^53/],
    ['infinity', `${HEAD}a: .inf`, /^f:4: .*infinite/],
    ['a template as a value', `${HEAD}a: {{ .Values.a }}`, /^f:4: .*unrendered/],
    ['a template in a value', `${HEAD}a: x-{{ .Release.Name }}`, /^f:4: .*unrendered/],
    ['a template as a line', `${HEAD}{% if a %}\n`, /^f:4: .*unrendered/],
    ['a variable in an image', pod(`"app:$\{TAG}"`), /^f:7: .*unrendered in this image/],
    ['a variable in a name', configMap(`$\{NAME}`), /^f:4: .*unrendered in this name/],
    ['a number as a name', configMap('12'), /^f:4: .*quotes/],
    ['a path as a name', configMap('../a'), /^f:4: .*cannot/],
    ['a boolean label', `${configMap('a')}  labels:\n    a: yes`, /^f:6: .*quotes/],
    ['generateName', configMap('a').replace('name', 'generateName'), /^f:4: .*fixed metadata.name/],
    ['a missing kind', '# a\napiVersion: v1', /^f:2: kind is missing/],
    ['a kustomization', 'resources: [a.yaml]', /^f:1: .*-k/],
    ['bare text', 'hunter2', /^f:1: expected a Kubernetes object/],
    ['deep brackets', `${HEAD}a: ${'['.repeat(100_000)}`, /^f:4: .*100 levels/],
    ['deep dashes', `${HEAD}a:\n${'- '.repeat(100_000)}`, /^f:5: .*100 levels/],
    ['deep JSON', json('['.repeat(100_000)), /^f:3: .*100 levels/],
    ['depth through aliases', `${HEAD}a: &a ${nested(60)}\nb: ${nested(60, '*a')}`, /^f:5: .*100 levels/],
    ['an alias bomb', `${HEAD}a0: &a0 x\n${bomb}`, /^f:\d+: aliases expand/],
    ['too many lines', `${HEAD}data:\n  a: |\n${'    x\n'.repeat(4_000_000)} ]`, /^f:1: .*4 million lines/],
    ['too long a value', `${HEAD}data:\n  a: |\n${`    ${'x'.repeat(100)}\n`.repeat(170_000)}`, /^f:\d: .*16 MiB/],
    ['too many documents', `${HEAD}---\n`.repeat(20_001), /^f:80001: .*20,000 objects/],
    ['too many items', `{"kind":"List","items":[${Array(20_001).fill(json(1))}]}`, /^f:40001: .*20,000 objects/],
  ])('names the line and cause of %s, and no value', (_, content, message) => {
    expect(refusalOf(content)).toMatch(message);
    expect(refusalOf(content)).not.toContain('hunter2');
  });

  it('draws the line at exactly 100 levels', () => {
    for (const wrap of [json, (x) => `${HEAD}x: ${x}`]) {
      expect(refusalOf(wrap(nested(99, '1')))).toBe('accepted');
      expect(refusalOf(wrap(nested(100, '1')))).toContain('100 levels');
    }
  });
});

describe('locate', () => {
  const [manifest] = parse(`${pod('app')}    ports:
    - containerPort: 80
      protocol: UDP
    - containerPort: 80
      name: web
data:
  a: x
  a.b: y
finalizers:
- one
- two`);

  it.each([
    ['spec.containers[0].image', 7],
    ['.spec.containers[name="main"].image', 7],
    ['.spec.containers[name="main"].absent', 6],
    ['.spec.containers[name="other"].image', 5],
    ['spec.containers[0].ports[containerPort=80,protocol="UDP"]', 9],
    ['spec.containers[0].ports[containerPort=80,protocol="TCP"].name', 12],
    ['data.a.b', 15],
    ['data[a.b]', 15],
    ['.finalizers[="two"]', 18],
    ['constructor', 1],
  ])('finds %s on line %i', (path, line) => expect(manifest.locate(path)).toBe(`f:${line}`));
});

describe('properties', () => {
  const settings = { seed: 1, numRuns: 1000 };
  const pieces = [
    ...'{}[]:,-?#&*!|>"\'\\%\t\n ',
    ': ',
    '- ',
    '\n  ',
    '&a ',
    '*a',
    '<<: ',
    '---\n',
    '...\n',
    '0x1',
    'kind',
  ];
  const noise = fc.array(fc.constantFrom(...pieces), { maxLength: 12 }).map((parts) => parts.join(''));
  const seeds = [...VALUES.map(([yaml]) => `${HEAD}x: ${yaml}`), json('[1,{"a":"b"}]'), pod('a')];
  const mutated = fc
    .tuple(fc.constantFrom(...seeds), fc.nat(160), fc.nat(5), noise)
    .map(([text, at, cut, insert]) => text.slice(0, at) + insert + text.slice(at + cut));

  it('gives objects, or a refusal with a line, for any bytes', () => {
    const property = fc.property(fc.oneof(fc.uint8Array(), noise, mutated, mutated), (content) => {
      expect(refusalOf(content)).toMatch(/^(accepted$|f:[1-9]\d*: )/);
    });
    fc.assert(property, { ...settings, numRuns: 5000 });
  });

  it('reads JSON as JSON.parse does', () => {
    const property = fc.property(fc.jsonValue({ maxDepth: 4, stringUnit: 'binary' }), fc.nat(2), (value, indent) => {
      const text = JSON.stringify(value, null, indent);
      expect(objects(json(text))[0].x).toEqual(JSON.parse(text));
    });
    fc.assert(property, settings);
  });

  it('locates any path somewhere in the object', () => {
    const [manifest] = parse(pod('a'));
    const property = fc.property(fc.constantFrom('', 'spec.containers['), fc.string(), (start, rest) => {
      expect(manifest.locate(start + rest)).toMatch(/^f:[1-7]$/);
    });
    fc.assert(property, settings);
  });
});
