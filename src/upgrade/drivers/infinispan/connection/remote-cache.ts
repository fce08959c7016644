import { createHash } from 'node:crypto';
import { EngineError, reasonOf } from '../../driver.js';
import type { HotRodConnection, Request, Topology } from './hotrod.js';
import { array, type Reader, vint } from './hotrod-wire.js';

const OPCODES = {
  put: 0x01,
  putIfAbsent: 0x05,
  remove: 0x0b,
  removeIfUnmodified: 0x0d,
  replaceIfUnmodified: 0x09,
  ping: 0x17,
  get: 0x1b,
  start: 0x31,
  next: 0x33,
  end: 0x35,
};
const [SUCCESS, REPLACED, KEPT, NO_SUCH_ITERATION] = [0, 3, 4, 5];
const [RETURN_PREVIOUS, SKIP_LISTENERS] = [1, 0x20];
const [SECONDS, FOREVER] = [0, 8];
const KEYS_ONLY = 'org.infinispan.server.hotrod.HotRodServer$ToEmptyBytesKeyValueFilterConverter';
/** -1, as the signed number that stands for an absent field. */
const ABSENT = 1;

export interface Entry {
  value: Buffer;
  version: Buffer;
  /** In milliseconds since 1970. */
  expiresAt: number | undefined;
  maxIdleSeconds: number | undefined;
  /** Only with a max-idle, in milliseconds since 1970. */
  lastUsed?: number | undefined;
}

export interface KeyedEntry extends Entry {
  key: Buffer;
}

export function hasMaxIdle({ maxIdleSeconds }: Entry): boolean {
  return maxIdleSeconds !== undefined;
}

function readMetadata(reader: Reader): Omit<Entry, 'value'> {
  const endless = reader.byte();
  const span = () => ({ since: Number(reader.bytes(8).readBigInt64BE()), seconds: reader.vint() });
  const [life, idle] = [endless & 1 ? undefined : span(), endless & 2 ? undefined : span()];
  const expiresAt = life && life.since + 1000 * life.seconds;
  return { expiresAt, maxIdleSeconds: idle?.seconds, lastUsed: idle?.since, version: reader.bytes(8) };
}

function readEntry(reader: Reader): Entry {
  return { ...readMetadata(reader), value: reader.array() };
}

/** All that a client can tell of an entry. Its version says too little: a write by REST keeps the old one. */
export function fingerprint({ value, expiresAt, maxIdleSeconds }: Entry): string {
  return createHash('sha256')
    .update(`${expiresAt} ${maxIdleSeconds} `)
    .update(value)
    .digest()
    .toString('latin1', 0, 16);
}

function expiry({ expiresAt, maxIdleSeconds }: Entry, now: number): Buffer[] {
  // Zero would mean the cache's default.
  const spans = [expiresAt && (expiresAt - now) / 1000, maxIdleSeconds].map((seconds) =>
    seconds === undefined ? undefined : Math.max(Math.ceil(seconds), 1),
  );
  const [life = 0, idle = 0] = spans.map((span) => (span === undefined ? FOREVER : SECONDS));
  return [Buffer.of((life << 4) | idle), ...spans.flatMap((span) => (span === undefined ? [] : [vint(span)]))];
}

function bitSet(numbers: readonly number[]): Buffer {
  const bytes = Buffer.alloc((Math.max(0, ...numbers) >> 3) + 1);
  for (const number of numbers) bytes.writeUInt8(bytes.readUInt8(number >> 3) | (1 << (number & 7)), number >> 3);
  return Buffer.concat([vint(2 * bytes.length), bytes]);
}

/** A cache as one pod serves it. Keys and values are bytes in the cache's own encoding, so none is converted. */
export class RemoteCache {
  private constructor(
    private readonly connection: HotRodConnection,
    private readonly cache: string,
    private readonly mediaTypes: Buffer,
    /** None for a cache that is not clustered. */
    readonly topology: Topology | undefined,
    private readonly flags = 0,
  ) {}

  static async open(connection: HotRodConnection, cache: string): Promise<RemoteCache> {
    const read = (reader: Reader, _status: number, topology: Topology | undefined) => {
      const types = Buffer.concat([reader.mediaType(), reader.mediaType()]);
      const [_version, opcodes] = [reader.byte(), reader.vint()];
      reader.bytes(2 * opcodes);
      return new RemoteCache(connection, cache, types, topology);
    };
    return connection.send({ opcode: OPCODES.ping, cache, wantsTopology: true, read });
  }

  /** The same cache, whose listeners are not told of these writes. */
  withoutEvents(): RemoteCache {
    return new RemoteCache(this.connection, this.cache, this.mediaTypes, this.topology, SKIP_LISTENERS);
  }

  get(key: Buffer): Promise<Entry | undefined> {
    return this.#send('get', [array(key)], (reader, status) => (status === SUCCESS ? readEntry(reader) : undefined));
  }

  /** Resolves to the entry that it replaced, or to nothing where that is gone or has another version. */
  replace(key: Buffer, version: Buffer, entry: Entry, now: number): Promise<Entry | undefined> {
    const read = (reader: Reader, status: number) => {
      const previous = status === REPLACED || status === KEPT ? readEntry(reader) : undefined;
      return status === REPLACED ? previous : undefined;
    };
    const body = [array(key), ...expiry(entry, now), version, array(entry.value)];
    return this.#send('replaceIfUnmodified', body, read, RETURN_PREVIOUS);
  }

  putIfAbsent(key: Buffer, entry: Entry, now: number): Promise<boolean> {
    const body = [array(key), ...expiry(entry, now), array(entry.value)];
    return this.#send('putIfAbsent', body, (_, status) => status === SUCCESS);
  }

  put(key: Buffer, entry: Entry, now: number): Promise<void> {
    return this.#send('put', [array(key), ...expiry(entry, now), array(entry.value)], () => {});
  }

  remove(key: Buffer): Promise<void> {
    return this.#send('remove', [array(key)], () => {});
  }

  removeIfUnmodified(key: Buffer, version: Buffer): Promise<void> {
    return this.#send('removeIfUnmodified', [array(key), version], () => {});
  }

  /** With `keys`, the values are left empty. */
  async *scan(batch: number, only?: 'keys', segments?: readonly number[]): AsyncGenerator<KeyedEntry[], void> {
    const [noParameters, withMetadata] = [Buffer.of(0), Buffer.of(1)];
    const filter = only ? [vint(2 * KEYS_ONLY.length), Buffer.from(KEYS_ONLY), noParameters] : [vint(ABSENT)];
    const start = [segments ? bitSet(segments) : vint(ABSENT), ...filter, vint(batch), withMetadata];
    const id = array(await this.#send('start', start, (reader) => reader.array()));
    const read = (reader: Reader, status: number) => {
      const [_finishedSegments, count] = [reader.array(), reader.vint()];
      const values = count > 0 ? reader.vint() : 0;
      const keys = reader.list(count, () => {
        const [_hasMetadata, metadata, key] = [reader.byte(), readMetadata(reader), reader.array()];
        const [value = Buffer.alloc(0)] = reader.list(values, () => reader.array());
        return { ...metadata, key, value };
      });
      return status === NO_SUCH_ITERATION ? undefined : keys;
    };
    try {
      for (;;) {
        const keys = await this.#send('next', [id], read);
        if (!keys) throw new EngineError(`${this.connection.where} lost its place in the cache "${this.cache}"`);
        if (keys.length === 0) return;
        yield keys;
      }
    } finally {
      await this.#send('end', [id], () => {}).catch(reasonOf);
    }
  }

  #send<T>(name: keyof typeof OPCODES, body: Buffer[], read: Request<T>['read'], flags = 0): Promise<T> {
    return this.connection.send({
      opcode: OPCODES[name],
      cache: this.cache,
      mediaTypes: this.mediaTypes,
      flags: flags | this.flags,
      body,
      read,
    });
  }
}
