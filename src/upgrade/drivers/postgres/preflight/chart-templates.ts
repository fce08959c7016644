import { gunzipSync } from 'node:zlib';
import type { StatefulSet } from 'kubernetes-types/apps/v1.js';
import type { Secret } from 'kubernetes-types/core/v1.js';
import * as z from 'zod/mini';
import type { Client } from '../../../../kube/client.js';
import { hasCode } from '../../../../kube/errors.js';
import { KNOWN } from '../../../../kube/resources.js';

/** What Helm's release record tells of the chart that a StatefulSet comes from. */
export interface Chart {
  /** The text of the template that renders it. */
  statefulSet: string;
  /** Of all the chart's own templates. The record holds none of its dependencies'. */
  templates: string[];
  /** The defaults and the user's, as JSON. */
  values: string;
}

const LARGEST_RECORD = 64 * 2 ** 20;

const recordSchema = z.object({
  manifest: z.string(),
  config: z.optional(z.unknown()),
  chart: z.object({
    templates: z.array(z.object({ name: z.string(), data: z.nullable(z.string()) })),
    values: z.optional(z.unknown()),
  }),
});

function chartIn({ data }: Secret, name: string): Chart | undefined {
  const decode = (text: string | null = '') => Buffer.from(text ?? '', 'base64');
  const json = gunzipSync(decode(String(decode(data?.release))), { maxOutputLength: LARGEST_RECORD });
  const { manifest, chart, config } = recordSchema.parse(JSON.parse(String(json)));
  const hasName = (document: string) =>
    [...document.matchAll(/\bname: *["']?([\w.-]+)/g)].some(([, found]) => found === name);
  const [document = '', another] = manifest
    .split(/^---$/m)
    .filter((one) => /^kind: *["']?StatefulSet/m.test(one) && hasName(one));
  const source = chart.templates.find((file) => file.name === /^# Source: [^/]+\/(.+)$/m.exec(document)?.[1]);
  if (!source || another) return undefined;
  const templates = chart.templates.map((file) => String(decode(file.data)));
  return { statefulSet: String(decode(source.data)), templates, values: JSON.stringify([chart.values, config]) };
}

/** Nothing where the record is missing, unreadable or forbidden, or the StatefulSet comes from a subchart. */
export async function readChart(client: Client, { metadata = {} }: StatefulSet): Promise<Chart | undefined> {
  const {
    'meta.helm.sh/release-name': release = '',
    'meta.helm.sh/release-namespace': namespace = metadata.namespace,
  } = metadata.annotations ?? {};
  if (![release, namespace].every((name) => /^[a-z0-9][a-z0-9.-]*$/.test(name ?? ''))) return undefined;
  const { items } = await client
    .list<Secret>({ resource: KNOWN.Secret, namespace, labelSelector: `owner=helm,status=deployed,name=${release}` })
    .catch((error: unknown) => (hasCode(error, 400, 403) ? { items: [] } : Promise.reject(error)));
  const revision = (secret: Secret) => Number(secret.metadata?.labels?.version);
  const [latest] = items.toSorted((a, b) => revision(b) - revision(a));
  try {
    return latest && chartIn(latest, metadata.name ?? '');
  } catch {
    return undefined;
  }
}

/** One `{{ … }}`, and the text before it on its line. */
interface Action {
  code: string;
  line: string;
}

function actionsOf(template: string): Action[] {
  const text = template.replace(/\{\{-?\s*\/\*.*?\*\/\s*-?\}\}/gs, '');
  return [...text.matchAll(/\{\{-?(.*?)-?\}\}/gs)].map(({ 1: code = '', index }) => ({
    code: code.trim(),
    line: text.slice(text.lastIndexOf('\n', index) + 1, index),
  }));
}

/** The actions of each named template. */
function definitionsOf(templates: readonly string[]): Map<string, Action[]> {
  const definitions = new Map<string, Action[]>();
  for (const template of templates) {
    const open: (Action[] | undefined)[] = [];
    for (const action of actionsOf(template)) {
      const name = /^(?:define|block) +"([^"]+)"/.exec(action.code)?.[1];
      open.findLast(Boolean)?.push(action);
      if (name) definitions.set(name, definitions.get(name) ?? []);
      if (name || /^(if|with|range)\b/.test(action.code)) open.push(name ? definitions.get(name) : undefined);
      else if (action.code === 'end') open.pop();
    }
  }
  return definitions;
}

const IMAGE_LINE = /^\s*(- +)?image:/;
const LABEL_LINE = /^\s*(app\.kubernetes\.io\/version|helm\.sh\/chart|chart|checksum\/[\w.-]+):/;
const ABOUT_VERSION = /(?<![a-z])(tag|major)|Tag|Major|[vV]ersion|[iI]mage\b(?!\.(pull|registry|repository))/;
/** These only label, or tell of the cluster. */
const HARMLESS = /^if \.Chart\.AppVersion$|\.Capabilities\.[\w.]+|\.Chart\.Version/g;

/**
 * Whether the image's version reaches nothing in the pod but its `image` and labels. This reads the templates without
 * running them, so whatever it cannot follow counts as depending on the version.
 */
export function ignoresVersion({ statefulSet, templates, values }: Chart): boolean {
  const definitions = definitionsOf(templates);
  let isOpaque = false;
  const reached = (start: readonly Action[], isFollowed: (action: Action) => boolean) => {
    const actions = new Set(start);
    for (const action of actions) {
      if (!isFollowed(action)) continue;
      for (const [, name = ''] of action.code.matchAll(/(?<![\w.$"/-])(?:include|template) +(?:"([^"]+)")?/g)) {
        isOpaque ||= !definitions.has(name);
        for (const inner of definitions.get(name) ?? []) actions.add(inner);
      }
    }
    return [...actions];
  };
  const isImage = ({ line }: Action) => IMAGE_LINE.test(line);
  const counts = (action: Action) => !isImage(action) && !LABEL_LINE.test(action.line);
  const pathsOf = ({ code }: Action) => code.replace(/"[^"]*"/g, '').match(/[.$]\w[\w.]*/g) ?? [];

  const sources = [statefulSet, ...templates.filter((text) => /PGDATA|data_directory/.test(text))];
  const actions = reached([...new Set(sources)].flatMap(actionsOf), counts);
  const imagePaths = reached(actions.filter(isImage), () => true).flatMap(pathsOf);
  const dependsOnVersion = (action: Action) =>
    ABOUT_VERSION.test(action.code.replace(HARMLESS, '')) ||
    (/\btpl\b/.test(action.code) && (values.includes('{{') || action.code.includes('.Files'))) ||
    pathsOf(action).some((path) => imagePaths.some((used) => path.endsWith(used) || used.endsWith(path)));
  return !isOpaque && !actions.filter(counts).some(dependsOnVersion);
}
