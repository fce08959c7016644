// The encodings of Hot Rod 4.0.

/** The reply has not all arrived. Nothing says how long one is, so reading it is the only way to find out. */
export const INCOMPLETE = Symbol('short');

export function vint(value: number): Buffer {
  const bytes: number[] = [];
  let rest = value;
  for (; rest >= 128; rest = Math.floor(rest / 128)) bytes.push((rest % 128) | 128);
  return Buffer.of(...bytes, rest);
}

export function array(value: Buffer | string): Buffer {
  const bytes = typeof value === 'string' ? Buffer.from(value) : value;
  return Buffer.concat([vint(bytes.length), bytes]);
}

export class Reader {
  offset = 0;

  constructor(private readonly buffer: Buffer) {}

  bytes(count: number): Buffer {
    if (this.offset + count > this.buffer.length) throw INCOMPLETE;
    this.offset += count;
    return this.buffer.subarray(this.offset - count, this.offset);
  }

  byte(): number {
    return this.bytes(1).readUInt8();
  }

  vint(): number {
    let value = 0;
    for (let scale = 1, byte = 128; byte >= 128; scale *= 128) {
      byte = this.byte();
      value += (byte & 127) * scale;
    }
    return value;
  }

  array(): Buffer {
    return this.bytes(this.vint());
  }

  list<T>(count: number, read: () => T): T[] {
    const items: T[] = [];
    while (items.length < count) items.push(read());
    return items;
  }

  /** A media type, as its bytes. */
  mediaType(): Buffer {
    const start = this.offset;
    const kind = this.byte();
    if (kind === 1) this.vint();
    if (kind === 2) this.array();
    if (kind !== 0) this.list(2 * this.vint(), () => this.array());
    return this.buffer.subarray(start, this.offset);
  }
}
