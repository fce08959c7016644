import { addAbortSignal, type Readable } from 'node:stream';
import { invalidAt } from '../document.js';
import { TOO_LARGE } from '../limits.js';

/** Reads a stream to its end, and stops as soon as it passes the limit: a pipe or a download tells no size. */
export async function collect(stream: Readable, name: string, limit: number, signal?: AbortSignal): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of signal ? addAbortSignal(signal, stream) : stream) {
    const bytes = typeof chunk === 'string' ? Buffer.from(chunk) : chunk;
    size += bytes.length;
    if (size > limit) throw invalidAt(name, TOO_LARGE);
    chunks.push(bytes);
  }
  return Buffer.concat(chunks);
}
