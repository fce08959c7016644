import { EngineError } from '../driver.js';
import type { HotRod, Request } from './hotrod.js';
import { array, type Reader, vint } from './hotrod-wire.js';

const OPCODES = {
  put: 0x01,
  putIfAbsent: 0x05,
  remove: 0x0b,
  replaceIfUnmodified: 0x09,
  ping: 0x17,
  get: 0x1b,
  start: 0x31,
  next: 0x33,
  end: 0x35,
};
const [SUCCESS, NO_SUCH_ITERATION] = [0, 5];
const [SECONDS, FOREVER] = [0, 8];
const KEYS_ONLY = 'org.infinispan.server.hotrod.HotRodServer$ToEmptyBytesKeyValueFilterConverter';
/** -1, as the signed number that stands for an absent field. */
const ALL_SEGMENTS = 1;

export interface Entry {
  value: Buffer;
  version: Buffer;
  /** In milliseconds since 1970. */
  expiresAt: number | undefined;
  maxIdleSeconds: number | undefined;
}

export interface Versioned {
  key: Buffer;
  version: Buffer;
}

function readMetadata(reader: Reader): Omit<Entry, 'value'> {
  const endless = reader.byte();
  const span = () => ({ since: Number(reader.bytes(8).readBigInt64BE()), seconds: reader.vint() });
  const [life, idle] = [endless & 1 ? undefined : span(), endless & 2 ? undefined : span()];
  const expiresAt = life && life.since + 1000 * life.seconds;
  return { expiresAt, maxIdleSeconds: idle?.seconds, version: reader.bytes(8) };
}

function expiry({ expiresAt, maxIdleSeconds }: Entry, now: number): Buffer[] {
  // Zero would mean the cache's default.
  const spans = [expiresAt && (expiresAt - now) / 1000, maxIdleSeconds].map((seconds) =>
    seconds === undefined ? undefined : Math.max(Math.ceil(seconds), 1),
  );
  const [life = 0, idle = 0] = spans.map((span) => (span === undefined ? FOREVER : SECONDS));
  return [Buffer.of((life << 4) | idle), ...spans.flatMap((span) => (span === undefined ? [] : [vint(span)]))];
}

/** A cache as one pod serves it. Keys and values are bytes in the cache's own encoding, so none is converted. */
export class RemoteCache {
  private constructor(
    private readonly connection: HotRod,
    private readonly cache: string,
    private readonly mediaTypes: Buffer,
  ) {}

  static async open(connection: HotRod, cache: string): Promise<RemoteCache> {
    const read = (reader: Reader) => {
      const types = Buffer.concat([reader.mediaType(), reader.mediaType()]);
      const [_version, opcodes] = [reader.byte(), reader.vint()];
      reader.bytes(2 * opcodes);
      return types;
    };
    return new RemoteCache(connection, cache, await connection.send({ opcode: OPCODES.ping, cache, read }));
  }

  get(key: Buffer): Promise<Entry | undefined> {
    return this.#send('get', [array(key)], (reader, status) =>
      status === SUCCESS ? { ...readMetadata(reader), value: reader.array() } : undefined,
    );
  }

  /** Writes the entry again as it is, unless it has changed or gone since it was read. */
  rewrite(key: Buffer, entry: Entry, now: number): Promise<boolean> {
    const body = [array(key), ...expiry(entry, now), entry.version, array(entry.value)];
    return this.#send('replaceIfUnmodified', body, (_, status) => status === SUCCESS);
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

  /** Every key with its version, and no values. */
  async *scan(batch: number): AsyncGenerator<Versioned[], void> {
    const [noParameters, withMetadata] = [Buffer.of(0), Buffer.of(1)];
    const filter = [vint(2 * KEYS_ONLY.length), Buffer.from(KEYS_ONLY), noParameters];
    const start = [vint(ALL_SEGMENTS), ...filter, vint(batch), withMetadata];
    const id = array(await this.#send('start', start, (reader) => reader.array()));
    const read = (reader: Reader, status: number) => {
      const [_finishedSegments, count] = [reader.array(), reader.vint()];
      const values = count > 0 ? reader.vint() : 0;
      const keys = reader.list(count, () => {
        const version = reader.byte() === 1 ? readMetadata(reader).version : Buffer.alloc(8);
        const [key] = [reader.array(), reader.list(values, () => reader.array())];
        return { key, version };
      });
      return status === NO_SUCH_ITERATION ? undefined : keys;
    };
    for (;;) {
      const keys = await this.#send('next', [id], read);
      if (!keys) throw new EngineError(`${this.connection.where} lost its place in the cache "${this.cache}"`);
      if (keys.length === 0) break;
      yield keys;
    }
    await this.#send('end', [id], () => {});
  }

  #send<T>(name: keyof typeof OPCODES, body: Buffer[], read: Request<T>['read']): Promise<T> {
    return this.connection.send({ opcode: OPCODES[name], cache: this.cache, mediaTypes: this.mediaTypes, body, read });
  }
}
