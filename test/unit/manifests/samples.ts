export const HEAD = 'apiVersion: example.test/v1\nkind: Sample\nmetadata: {name: a}\n';

export function configMap(name: string) {
  return `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
}

/** YAML for the field `x`, and the value that kubectl gives it. */
export const VALUES: [yaml: string, value: unknown][] = [
  ['[0644, 0o644, 0x1F, 0b101, 0b-1, 1_000, 08, +1, 1e3, .5, 1.]', [420, 420, 31, 5, -1, 1000, 8, 1, 1000, 0.5, 1]],
  ['[yes, No, ON, off, y, N, yEs, "yes"]', [true, false, true, false, true, false, 'yEs', 'yes']],
  ['[~, null, NULL, nil, ""]', [null, null, null, 'nil', '']],
  [
    '[2024-01-31, 12:30, e5, 1.2.3, 1e999, ._5, 0x, =]',
    ['2024-01-31', '12:30', 'e5', '1.2.3', '1e999', '._5', '0x', '='],
  ],
  ['[!!str 1, !!int "2", !!float 3, !!binary aGk=, !other 4, ! 5]', ['1', 2, 3, 'hi', '4', '5']],
  ['[9007199254740991, 1000000000000000000]', [9007199254740991, 1e18]],
  [
    '{on: a, 0x10: b, 1.0: c, 1e6: d, 3.14159265358979: e}',
    { true: 'a', 16: 'b', 1: 'c', '1e+06': 'd', 3.1415927: 'e' },
  ],
  ['[&a {k: 1}, *a, {<<: *a, k: 2}, {k: 2, <<: *a}, {"<<": 1}]', [{ k: 1 }, { k: 1 }, { k: 2 }, { k: 1 }, { '<<': 1 }]],
  ['[-, host:, {a: }, -]', ['-', 'host:', { a: null }, '-']],
  ['{<<: [{a: 1}, {a: 2, b: 2}]}', { a: 1, b: 2 }],
  ['\n  a: [\n  1,\n  2\n  ]\n  b: "c\nd"\n  e: 1', { a: [1, 2], b: 'c d', e: 1 }],
  ['"it\\\'s \\\\\'"# comment', "it's \\'"],
  ['|\n  no final line break', 'no final line break\n'],
  ['|+\n  kept\n\n---', 'kept\n\n'],
  ['>-\n  a\n  b\n\n  \tc', 'a b\n\n\tc'],
  ['\n  a: "{{ .Values.a }}"\n  b: |\n    {{ .Values.b }}', { a: '{{ .Values.a }}', b: '{{ .Values.b }}\n' }],
  ['Host {{ $labels.instance }} is down', 'Host {{ $labels.instance }} is down'],
];

const TWO = `${configMap('a')}data:\n  text: |\n    é\n    😀\n---\n${configMap('b')}`;
const objects = [
  { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' }, data: { text: 'é\n😀\n' } },
  { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'b' } },
];
const list = (items: unknown[], kind = 'List') => ({ apiVersion: 'v1', kind, items });

/** The same two objects, saved in many ways. */
export const SAVED = {
  objects,
  forms: Object.entries({
    'plain YAML': TWO,
    CRLF: TWO.replaceAll('\n', '\r\n'),
    'a byte-order mark': `\ufeff${TWO}`,
    'joined files with byte-order marks': `\ufeff${TWO.replace('---\n', '---\n\ufeff')}`,
    'UTF-16 from PowerShell': Buffer.from(`\ufeff${TWO.replaceAll('\n', '\r\n')}`, 'utf16le'),
    'big-endian UTF-16': Buffer.from(`\ufeff${TWO}`, 'utf16le').swap16(),
    'a Latin-1 comment': Buffer.concat([Buffer.from('# caf\xe9\n', 'latin1'), Buffer.from(TWO)]),
    "Helm's empty documents": `---\n# Source: a.yaml\n\n--- # next\n${TWO}...\n---\nnull\n---\n`,
    'a JSON stream': objects.map((object) => JSON.stringify(object, null, '\t')).join(''),
    'JSON between separators': objects.map((object) => JSON.stringify(object)).join('\n---\n'),
    'a List': JSON.stringify(list(objects)),
    'a List in YAML': `apiVersion: v1\nkind: List\nitems:\n${objects.map((o) => `- ${JSON.stringify(o)}\n`).join('')}`,
    'a typed List': JSON.stringify(
      list(
        objects.map(({ metadata, data }) => ({ metadata, data })),
        'ConfigMapList',
      ),
    ),
  }).map(([name, content]) => ({ name, bytes: Buffer.from(content) })),
};
