import { EngineError } from '../../driver.js';
import { type KeyedEntry, RemoteCache } from '../connection/remote-cache.js';
import { restPath } from '../connection/rest.js';
import type { Server } from '../connection/server.js';

// What a remote store does not carry: schemas, the caches' configurations, scripts, and counters.

const SAMPLED_ENTRIES = 100;

interface Schema {
  name: string;
  error?: { message?: string; cause?: string } | null;
}

/** The user's caches, in the order of their names. */
export async function cachesOn({ rest }: Server): Promise<string[]> {
  const names = await rest.json<string[]>('/caches');
  return names.filter((name) => !/^(___|org\.infinispan\.)/.test(name)).sort();
}

export async function configurationOf({ rest }: Server, cache: string): Promise<object> {
  const named = await rest.json<Record<string, object>>(restPath`/caches/${cache}?action=config`);
  return named[cache] ?? named;
}

/** Nothing where counting takes too long. */
export function sizeOf({ rest }: Server, cache: string): Promise<number | undefined> {
  return rest.send('GET', restPath`/caches/${cache}?action=size`, { timeLimit: 3000 }).then(
    ({ body }) => Number(body),
    () => undefined,
  );
}

export function entriesDone(count: number, total: number | undefined): string {
  return `${count}${total === undefined ? '' : ` of ${total}`} entries`;
}

export async function firstEntries(server: Server, cache: string, only?: 'keys'): Promise<KeyedEntry[]> {
  for await (const entries of (await RemoteCache.open(await server.hotRod(), cache)).scan(SAMPLED_ENTRIES, only))
    return entries;
  return [];
}

/** REST cannot list the keys that are Protobuf messages. */
export async function hasEntries(server: Server, cache: string): Promise<boolean> {
  return (await firstEntries(server, cache, 'keys')).length > 0;
}

/** Resolves to the faults that `to` finds in schemas which `from` accepts. */
export async function copySchemas(from: Server, to: Server): Promise<string[]> {
  const [schemas, present] = await Promise.all([
    from.rest.json<Schema[]>('/schemas'),
    to.rest.json<Schema[]>('/schemas'),
  ]);
  const copy = async ({ name }: Schema) => {
    const read = ({ rest }: Server) => rest.send('GET', restPath`/schemas/${name}`, { accept: 'text/plain' });
    const [{ body }, old] = await Promise.all([
      read(from),
      present.some((one) => one.name === name) ? read(to) : undefined,
    ]);
    if (body !== old?.body) await to.rest.send('PUT', restPath`/schemas/${name}`, { body });
  };
  await Promise.all(schemas.map(copy));
  // A schema is stored, with a 200, even if it is invalid. It may also be so only until what it imports has come.
  const isSound = (name: string) => schemas.some((one) => one.name === name && !one.error);
  return (await to.rest.json<Schema[]>('/schemas'))
    .filter(({ name, error }) => error && isSound(name))
    .map(({ name, error }) => `${to.where} rejects the schema "${name}": ${error?.cause ?? error?.message}`);
}

export async function createMissingCaches(from: Server, to: Server): Promise<void> {
  const [wanted, present] = await Promise.all([cachesOn(from), cachesOn(to)]);
  for (const cache of wanted.filter((name) => !present.includes(name)))
    await to.rest.send('POST', restPath`/caches/${cache}`, { body: await configurationOf(from, cache) });
}

async function tasksOn({ rest }: Server): Promise<string[]> {
  return (await rest.json<{ name: string }[]>('/tasks?type=user')).map(({ name }) => name);
}

/** Resolves to the tasks that `to` cannot be given: a script that it rejects, or a task from a jar that it lacks. */
export async function copyScripts(from: Server, to: Server): Promise<string[]> {
  const [wanted, present] = await Promise.all([tasksOn(from), tasksOn(to)]);
  const copy = async (name: string) => {
    // The tasks' own endpoint reads a script in a way that blocks one of the server's event loops.
    const read = ({ rest }: Server) =>
      rest.send('GET', restPath`/caches/___script_cache/${name}`, { accept: 'text/plain', tolerate: [404] });
    const [script, old] = await Promise.all([read(from), read(to)]);
    if (script.status === 404)
      return present.includes(name) ? [] : `${to.where} lacks the task "${name}"; put its jar in the image`;
    if (old.status === 200 && old.body === script.body) return [];
    const { status, body } = await to.rest.send('PUT', restPath`/tasks/${name}`, {
      body: script.body,
      tolerate: [400],
    });
    return status === 400 ? `${to.where} rejects the script "${name}": ${body}` : [];
  };
  return (await Promise.all(wanted.map(copy))).flat();
}

export function countersOn({ rest }: Server): Promise<string[]> {
  return rest.json<string[]>('/counters');
}

async function counterValue({ rest, where }: Server, name: string): Promise<bigint> {
  const { body } = await rest.send('GET', restPath`/counters/${name}`, { accept: 'text/plain' });
  if (!/^-?\d+$/.test(body)) throw new EngineError(`${where} gives no number for the counter "${name}"`);
  return BigInt(body);
}

async function addTo({ rest }: Server, name: string, delta: bigint): Promise<void> {
  if (delta !== 0n)
    await rest.send('POST', restPath`/counters/${name}?action=add&delta=${delta}`, { accept: 'text/plain' });
}

/** Both sides must be fenced. It adds the difference, since a weak counter cannot be set. Resolves to the values. */
export async function copyCounters(from: Server, to: Server): Promise<Map<string, bigint>> {
  const [wanted, present] = await Promise.all([countersOn(from), countersOn(to)]);
  const copy = async (name: string) => {
    const counter = restPath`/counters/${name}`;
    if (!present.includes(name)) {
      // As text, since its bounds do not fit a JavaScript number.
      const { body } = await from.rest.send('GET', `${counter}/config`);
      await to.rest.send('POST', counter, { body, type: 'application/json' });
    }
    const [value, old] = await Promise.all([counterValue(from, name), counterValue(to, name)]);
    await addTo(to, name, value - old);
    return [name, value] as const;
  };
  return new Map(await Promise.all(wanted.map(copy)));
}

/** Green was given all of blue's counters at the switch, so one that it lacks has been deleted since. */
export async function removeDeletedCounters(green: Server, blue: Server): Promise<void> {
  const [wanted, present] = await Promise.all([countersOn(green), countersOn(blue)]);
  const deleted = present.filter((name) => !wanted.includes(name));
  await Promise.all(deleted.map((name) => blue.rest.send('DELETE', restPath`/counters/${name}`)));
}

/** Adds to `to`, which serves, what has been counted on `from` since these values were copied. */
export async function copyLateIncrements(
  from: Server,
  to: Server,
  copied: ReadonlyMap<string, bigint> = new Map(),
): Promise<void> {
  await Promise.all(
    [...copied].map(async ([name, value]) => addTo(to, name, (await counterValue(from, name)) - value)),
  );
}
