import { homedir } from 'node:os';
import type { ConnectionOptions } from '../../kube/connection/options.js';
import { listed, type Program } from '../command.js';
import type { NamedFlag } from '../flags/flag.js';
import { CONNECTION } from '../flags/groups.js';
import { flagsOf, split, valuesOf, type Words } from '../parse.js';

/** The names of `contexts`, of `namespaces`, or of the workloads of a kind as the user spelled it. */
export type Lookup = (what: string, connection: ConnectionOptions) => Promise<string[]>;

type Offer = readonly [word: string, description?: string];

/** A shell inserts a candidate as it is, and names come from the cluster. */
const PLAIN = /^[\w@%+=,./-][\w@%+=:,./-]*$/;

/** The last word is the one being typed, and may be empty. */
function wordsOf(line: string): string[] {
  const words = [...line.matchAll(/(?:\\.|"[^"]*"?|'[^']*'?|\S)+/g)].map(([word]) =>
    word.replace(/^~(?=\/)/, homedir).replace(/\\(.)|"([^"]*)"?|'([^']*)'?/g, '$1$2$3'),
  );
  return /(?<!\\)\s$/.test(line) ? [...words, ''] : words;
}

async function operandOffers({ command, operands }: Words, typed: string, names: (what: string) => Promise<string[]>) {
  const completes = command?.completes;
  if (!completes) return [];
  if ('words' in completes) return operands.length === 0 ? completes.words : [];
  const [first] = operands;
  if (first && !first.includes('/')) return (await names(first)).filter((name) => !operands.slice(1).includes(name));
  const [kind = '', name] = typed.split('/');
  if (name === undefined) return completes.kinds.map((one) => `${one}/`);
  return (await names(kind)).map((one) => `${kind}/${one}`);
}

async function offers(
  program: Program,
  words: Words,
  typed: string,
  lookup: Lookup,
): Promise<readonly Offer[] | 'files'> {
  const flags = flagsOf(words.command);
  const given = words.flags.filter(
    ({ value, name }) => value !== undefined || !flags.find((f) => f.name === name)?.value,
  );
  const names = (what: string) => lookup(what, valuesOf(CONNECTION, { ...words, flags: given }));
  const values = async ({ completes = [] }: NamedFlag, prefix: string) => {
    if (completes === 'files') return completes;
    return (typeof completes === 'string' ? await names(completes) : completes).map((value): Offer => [prefix + value]);
  };

  const last = words.flags.at(-1);
  const awaiting = last && !given.includes(last) && flags.find(({ name }) => name === last.name);
  if (awaiting) return values(awaiting, '');
  const inline = flags.find(({ name, short }) => typed.startsWith(`--${name}=`) || typed.startsWith(`-${short}=`));
  if (inline) return values(inline, typed.slice(0, typed.indexOf('=') + 1));
  if (typed.startsWith('-')) return flags.filter(({ about }) => about).map(({ name, about }) => [`--${name}`, about]);
  if (words.command) return (await operandOffers(words, typed, names)).map((word) => [word]);
  const begun = words.operands.map((word) => `${word} `).join('');
  const rests = listed(program).flatMap(({ name, summary }) =>
    name.startsWith(begun) ? [[name.slice(begun.length), summary] as const] : [],
  );
  return [...new Map(rests.toReversed().map(([rest, summary]) => [rest.replace(/ .*/, ''), summary]))].reverse();
}

/** What the scripts of `completion` get for a command line that is cut at the cursor. */
export async function candidates(program: Program, line: string, lookup: Lookup): Promise<string> {
  const args = wordsOf(line).slice(1);
  const typed = args.pop() ?? '';
  const found = await offers(program, split(program, args), typed, lookup).catch(() => []);
  if (found === 'files') return ':files\n';
  return found
    .filter(([word]) => word.startsWith(typed) && PLAIN.test(word))
    .map((offer) => `${offer.join('\t')}\n`)
    .join('');
}
