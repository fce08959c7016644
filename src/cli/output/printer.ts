import { readFile } from 'node:fs/promises';
import { InvalidError } from '../../kube/errors.js';
import type { KubeObject } from '../../kube/objects.js';
import { groupOf } from '../../kube/resources.js';
import type { Values } from '../flags/flag.js';
import type { OUTPUT } from '../flags/groups.js';
import { escapeLines, toSafeJson } from '../terminal/escape.js';
import { evaluate, withSortedKeys } from './jsonpath.js';
import { parseJsonPath } from './jsonpath-syntax.js';

export type Printer = (objects: readonly KubeObject[]) => string;

type OutputFlags = Values<typeof OUTPUT>;

const FORMATS = 'json, yaml, name, jsonpath=TEMPLATE, jsonpath-file=FILE or jsonpath-as-json=TEMPLATE';

async function readTemplate(file: string): Promise<string> {
  return readFile(file, 'utf8').catch((error: NodeJS.ErrnoException) => {
    throw new InvalidError(
      `cannot read the template in ${file}: ${error.code === 'ENOENT' ? 'no such file' : error.code}`,
    );
  });
}

async function jsonPathPrinter(format: string, given: string | undefined, strict: boolean): Promise<Printer> {
  if (!given) throw new InvalidError(`-o ${format} needs a value, as in -o ${format}=…`);
  const parts = parseJsonPath(format === 'jsonpath-file' ? await readTemplate(given) : given);
  const asText = (value: unknown) => (typeof value === 'object' ? toSafeJson(value, 0) : String(value));
  return (objects) => {
    const pieces = objects.flatMap((object) => evaluate(parts, withSortedKeys(object), strict));
    if (format === 'jsonpath-as-json') return pieces.map((values) => `${toSafeJson(values, 4)}\n`).join('');
    return escapeLines(pieces.map((values) => values.map(asText).join(' ')).join(''));
  };
}

function nameOf({ apiVersion = '', kind = '', metadata }: KubeObject): string {
  return `${[kind.toLowerCase(), groupOf(apiVersion)].filter(Boolean).join('.')}/${metadata?.name}\n`;
}

/** Refuses a bad format or template, so it must be called before anything is written. */
export async function printerFor(flags: OutputFlags): Promise<Printer> {
  const { output, template, showManagedFields, allowMissingTemplateKeys } = flags;
  // To kubectl, a template without a format is a Go template.
  const [, word = '', argument] = /^([^=]*)(?:=(.*))?$/s.exec(output || 'go-template') ?? [];
  const format = word.toLowerCase();
  if (['jsonpath', 'jsonpath-file', 'jsonpath-as-json'].includes(format)) {
    return jsonPathPrinter(format, template || argument, allowMissingTemplateKeys === false);
  }
  if (['go-template', 'go-template-file', 'template', 'templatefile'].includes(format)) {
    throw new InvalidError('Go templates are not supported; use -o jsonpath=TEMPLATE, or -o json with jq');
  }
  const shown = ({ kind, ...object }: KubeObject) =>
    showManagedFields
      ? { kind, ...object }
      : { kind, ...object, metadata: { ...object.metadata, managedFields: undefined } };
  switch (argument === undefined && format) {
    case 'name':
      return (objects) => escapeLines(objects.map(nameOf).join(''));
    case 'json':
      return (objects) => objects.map((object) => `${toSafeJson(shown(object), 4)}\n`).join('');
    case 'yaml': {
      const { toYaml } = await import('./yaml.js');
      return (objects) => objects.map((object) => toYaml(shown(object))).join('---\n');
    }
    default:
      throw new InvalidError(`-o takes ${FORMATS}, not "${output}"`);
  }
}
