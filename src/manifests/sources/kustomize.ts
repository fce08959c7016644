import { spawn } from 'node:child_process';
import { InvalidError } from '../../kube/errors.js';
import { invalidAt } from '../document.js';
import { MAX_BYTES } from '../limits.js';
import { collect } from './stream.js';

const BUILDERS = [
  ['kustomize', 'build'],
  ['kubectl', 'kustomize'],
] as const;

/** A remote target may carry a token, as its user or in its query. */
export function withoutCredentials(text: string): string {
  return text.replace(/(:\/\/)[^/\s]*@/g, '$1').replace(/(:\/\/[^\s?'"]*)\?[^\s'"]*/g, '$1');
}

export async function buildKustomization(target: string, limit: number, signal?: AbortSignal): Promise<Buffer> {
  const name = withoutCredentials(target);
  for (const [program, verb] of BUILDERS) {
    const child = spawn(program, [verb, '--', target], { stdio: ['ignore', 'pipe', 'pipe'] });
    const exit = new Promise<number | null | NodeJS.ErrnoException>((resolve) => {
      child.on('error', resolve).on('close', resolve);
    });
    try {
      const [output, errors, result] = await Promise.all([
        collect(child.stdout, name, limit, signal),
        collect(child.stderr, name, MAX_BYTES, signal),
        exit,
      ]);
      if (result === 0) return output;
      if (!(result instanceof Error)) throw invalidAt(name, `${program} ${verb} failed: ${summarize(String(errors))}`);
      if (result.code !== 'ENOENT')
        throw invalidAt(name, `${program} cannot be run (${result.code}); check its install`);
    } finally {
      child.kill();
    }
  }
  throw new InvalidError('-k needs kustomize or kubectl on the PATH; install one, or give the built output with -f');
}

/** kustomize quotes whole patches, objects and literals in its errors, so only its wording and paths are passed on. */
function summarize(errors: string): string {
  const lines = withoutCredentials(errors).split('\n');
  const line = lines.find((text) => /^error:/i.test(text)) ?? lines.find((text) => /^[^#]/.test(text)) ?? '';
  const message = line.replace(/^error: /i, '').slice(0, 2000);
  const quoting = message.search(/[[{`"]|(?<=anchor )'|invalid (literal|utf8)|is not a valid key|illegally repeats/);
  const safe = quoting < 0 ? message : `${message.slice(0, quoting)}…`;
  return `${safe} (run it yourself for the full message)`.trim();
}
